
"use strict";
// The page is whole without this. It adds the stage tabs, the filters and the replay.
const PAGE = 100;
const POINTS = { HIT: 1, BACKWARDS: -1 };
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const plants = all(".plant").map((element) => ({
  element,
  place: element.querySelector("code").textContent,
  verdicts: new Map(
    all(".badges > span", element).map((span) => [span.dataset.r, all("b", span).map((b) => b.textContent)]),
  ),
}));

function setUpStages() {
  const stages = all(".stage");
  const tabs = stages.map((stage, index) => {
    const tab = document.createElement("button");
    tab.id = `${stage.id}-tab`;
    tab.textContent = stage.querySelector("h3").textContent;
    tab.setAttribute("role", "tab");
    tab.setAttribute("aria-controls", stage.id);
    stage.setAttribute("role", "tabpanel");
    stage.setAttribute("aria-labelledby", tab.id);
    tab.addEventListener("click", () => choose(index));
    tab.addEventListener("keydown", (event) => {
      const next = { ArrowRight: index + 1, ArrowLeft: index - 1, Home: 0, End: -1 }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      choose((next + stages.length) % stages.length).focus();
    });
    return tab;
  });
  function choose(chosen) {
    tabs.forEach((tab, index) => {
      tab.setAttribute("aria-selected", index === chosen);
      stages[index].hidden = index !== chosen;
    });
    return tabs[chosen];
  }
  byId("stages").append(...tabs);
  byId("stages").hidden = false;
  choose(0);
}

function setUpFilters() {
  const form = byId("filters");
  let limit = PAGE;
  function apply() {
    const want = Object.fromEntries(new FormData(form));
    const byReviewer = (element) => !want.reviewer || element.dataset.r === want.reviewer;
    let matching = 0;
    for (const { element, verdicts } of plants) {
      const given = want.reviewer ? verdicts.get(want.reviewer) : [...verdicts.values()].flat();
      const fits =
        (!want.verdict || given.includes(want.verdict)) &&
        (!want.class || element.dataset.class === want.class) &&
        (!want.file || element.dataset.file === want.file);
      element.hidden = !fits || ++matching > limit;
      if (!element.hidden) all("[data-r]", element).forEach((part) => (part.hidden = !byReviewer(part)));
    }
    for (const group of all(".group")) {
      const items = all("li", group);
      items.forEach((item) => (item.hidden = !!want.file && !item.dataset.files.split("\n").includes(want.file)));
      group.hidden = !byReviewer(group) || items.every((item) => item.hidden);
    }
    byId("others-filtered").hidden = !want.reviewer && !want.file;
    byId("more").hidden = matching <= limit;
    byId("shown").textContent =
      `${matching} of ${plants.length} plants` + (matching > limit ? `, the first ${limit} shown` : "");
  }
  form.addEventListener("change", () => {
    limit = PAGE;
    apply();
  });
  byId("more").addEventListener("click", () => {
    limit += 3 * PAGE;
    apply();
  });
  form.hidden = false;
  apply();
}

function setUpReplay() {
  const [reviewer, play, board] = ["replay-reviewer", "replay-play", "replay-cells"].map(byId);
  const scored = plants.filter(({ element }) => !("aside" in element.dataset));
  const cells = scored.map(() => document.createElement("i"));
  let done, points, verdicts, timer;
  function pause() {
    timer = clearInterval(timer);
    play.textContent = "Play";
  }
  function reset() {
    pause();
    done = points = verdicts = 0;
    cells.forEach((cell) => (cell.className = ""));
    byId("replay-status").textContent = "One square is one plant.";
  }
  function step() {
    const plant = scored[done];
    const given = plant.verdicts.get(reviewer.value);
    given.forEach((verdict) => (points += POINTS[verdict] ?? 0));
    verdicts += given.length;
    cells[done++].className = given[0].toLowerCase();
    byId("replay-status").textContent =
      `${done} of ${scored.length}: ${given.join(", ")} on ${plant.element.dataset.class} at ${plant.place}. ` +
      `Net catch rate so far: ${(points / verdicts).toFixed(2)}`;
    if (done === scored.length) pause();
  }
  byId("replay-step").addEventListener("click", () => {
    if (done === scored.length) reset();
    pause();
    step();
  });
  play.addEventListener("click", () => {
    if (timer) return pause();
    if (done === scored.length) reset();
    play.textContent = "Pause";
    // About six seconds, whatever the size of the run.
    const stride = Math.ceil(scored.length / 200);
    timer = setInterval(() => {
      for (let n = 0; n < stride && done < scored.length; n++) step();
    }, Math.min(600, (6000 * stride) / scored.length));
  });
  reviewer.addEventListener("change", reset);
  board.classList.toggle("many", scored.length > 300);
  board.append(...cells);
  byId("replay").hidden = false;
  reset();
}

setUpStages();
setUpFilters();
setUpReplay();
