// The run's data, and the building of elements. A string always becomes text, and never markup.

function byId(id) {
  return document.getElementById(id);
}

function all(selector, within = document) {
  return [...within.querySelectorAll(selector)];
}

// Children may come in arrays. One that is false, empty or missing is left out.
function element(name, attributes, ...children) {
  const made = document.createElement(name);
  for (const [attribute, value] of Object.entries(attributes)) {
    made.setAttribute(attribute, value);
  }
  fill(made, ...children);
  return made;
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

function remark(...children) {
  return element("p", { class: "dim" }, ...children);
}

function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en-US")} ${number === 1 ? noun : plural}`;
}

function distinct(values) {
  return [...new Set(values)];
}

// The run, as `page_data.py` wrote it. A field that would be false or empty may be missing.

const [TEXTS, DATA] = byId("run").textContent.split("\n").map((line) => JSON.parse(line));

// A text that recurs is held once, and known by its number.
function withTexts(value) {
  if (typeof value !== "object" || value === null) return value;
  if ("" in value) return TEXTS[value[""]];
  for (const key of Object.keys(value)) value[key] = withTexts(value[key]);
  return value;
}

const RUN = withTexts(DATA);
const REVIEWERS = RUN.reviewers.map((reviewer, index) => ({ ...reviewer, index }));
const PLANTS = RUN.plants;
const FINDINGS = RUN.findings;

function reviewerNamed(name) {
  return REVIEWERS.find((reviewer) => reviewer.name === name);
}

function contenders() {
  return REVIEWERS.filter((reviewer) => reviewer.isContender);
}

function plantNumbered(number) {
  return PLANTS.find((plant) => plant.number === Number(number));
}

function placeOf(plant) {
  return `${plant.path}:${plant.lines[0]}`;
}

function verdictsOf(plant, reviewer) {
  return plant.answers[reviewer.index].repeats.map((repeat) => repeat.verdict);
}

// Planted and real bugs are scored apart, so they are listed and counted apart too.
function kindsOfBug() {
  const kinds = [
    { noun: "planted bug", title: "Planted bugs", plants: PLANTS.filter((plant) => !plant.isReal) },
    { noun: "real bug", title: "Real bugs", plants: PLANTS.filter((plant) => plant.isReal) },
  ];
  return kinds.filter((kind) => kind.plants.length > 0);
}

function countOfBugs(isChosen, isCounted = () => true) {
  const counts = kindsOfBug().map(({ noun, plants }) => {
    const chosen = plants.filter(isChosen).length;
    return `${chosen.toLocaleString("en-US")} of ${count(plants.filter(isCounted).length, noun)}`;
  });
  return counts.join(", and ");
}

// The heading to put above a plant, if it is the first of its kind in a list of both kinds.
function kindHeading(plant, previous) {
  const kinds = kindsOfBug();
  const isFirst = !previous || previous.isReal !== plant.isReal;
  return kinds.length > 1 && isFirst && element("h3", {}, kinds[plant.isReal ? 1 : 0].title);
}
