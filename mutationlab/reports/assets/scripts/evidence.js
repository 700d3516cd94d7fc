// What the lists show of a bug: its code, and what the reviewers said of it.

const ROW_STYLES = { "-": "removed", "+": "added", "@": "between", " ": "kept" };

function codeRow([sign, number, head, changed, tail], isPointedAt) {
  return element(
    "div",
    { class: `row ${ROW_STYLES[sign]}${isPointedAt ? " pointed" : ""}` },
    element("span", { class: "number" }, String(number ?? "")),
    element("span", { class: "sign" }, sign === "@" ? "" : sign),
    element("code", {}, head, changed && element("mark", {}, changed), tail),
  );
}

function codeRows(rows, pointedLines = []) {
  const drawn = rows.map((row) => codeRow(row, pointedLines.includes(row[1])));
  return element("div", { class: "code" }, drawn);
}

function colourKey(labels) {
  const keys = Object.entries(labels).map(([style, text]) =>
    element("span", { class: style }, text),
  );
  return element("p", { class: "colour-key" }, keys);
}

function scrollBox(label, content) {
  return element("div", { class: "tall", tabindex: 0, role: "group", "aria-label": label }, content);
}

function cutRemark(number, noun, wholeIsIn) {
  const words = `The page leaves out ${count(number, `more ${noun}`)} here. See `;
  return number > 0 && remark(words, element("code", {}, wholeIsIn), " in the run's folder.");
}

function editOf(plant) {
  const { rows, cut } = plant.edit;
  return element(
    "div",
    { class: "edit" },
    colourKey({ removed: "- the clean twin", added: "+ with the bug" }),
    codeRows(rows),
    cutRemark(cut, "line", `batches/${plant.batch}/`),
    plant.accepted && remark(plant.accepted),
  );
}

// The planted file comes first, and is open.
function changeOf(plant) {
  const wholeIsIn = `changes/${plant.batch}/change.diff`;
  const files = plant.change.files.map(({ path, rows, cut }) => {
    const isPlanted = path === plant.path;
    const code = codeRows(rows, isPlanted ? plant.lines : []);
    const box = scrollBox(path, code);
    const summary = element("summary", {}, element("code", {}, path));
    return element(
      "details",
      isPlanted ? { open: "" } : {},
      summary,
      box,
      cutRemark(cut, "line", wholeIsIn),
    );
  });
  return element(
    "div",
    { class: "change" },
    element("h4", {}, "The change, as the reviewers saw it"),
    colourKey({
      removed: "- removed",
      added: "+ added",
      pointed: "the bug, which was not marked for them",
    }),
    files,
    cutRemark(plant.change.cut, "file", wholeIsIn),
  );
}

// A long change scrolls within its box, which should open on the bug.
function scrollChangesToTheBug(within) {
  for (const box of all(".change .tall", within)) {
    const row = box.querySelector(".pointed");
    if (row) box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }
}

function verdictBadge(verdict, text = verdict) {
  return element("b", { class: `verdict ${verdict.toLowerCase()}` }, text);
}

function asWritten(text, reviewer) {
  const journal = element("code", {}, `reviews/${reviewer.name}.jsonl`);
  const isCut = text.endsWith(RUN.cutMark);
  return [
    element("span", { class: "words" }, text),
    isCut && element("small", {}, " The whole text is in ", journal, "."),
  ];
}

function quoteOf([first, last, words], reviewer) {
  const lines = last > first ? `lines ${first}-${last}` : `line ${first}`;
  return element("p", {}, element("b", {}, lines), " ", asWritten(words, reviewer));
}

function findingsOfSide(side, reviewer) {
  if (side.unasked) return remark("This review was not made.");
  if (side.error)
    return element("p", {}, "The review failed: ", asWritten(side.error, reviewer));
  if (!side.quotes) return remark("Nothing in this file.");
  return [
    side.quotes.map((quote) => quoteOf(quote, reviewer)),
    side.more && remark(`And ${count(side.more, "finding")} further from the bug.`),
  ];
}

function reasoningOf(side, reviewer, isOpen) {
  const text = asWritten(side.reasoning, reviewer);
  return element(
    "details",
    { class: "reasoning", ...(isOpen && { open: "" }) },
    element("summary", {}, "Its reasoning"),
    scrollBox("Reasoning", text),
  );
}

function sideOf(title, side = {}, reviewer, opensReasoning) {
  return element(
    "div",
    { class: "side" },
    element("h5", {}, title),
    findingsOfSide(side, reviewer),
    side.reasoning && reasoningOf(side, reviewer, opensReasoning),
  );
}

function answerOf(plant, reviewer, opensReasoning) {
  const { repeats } = plant.answers[reviewer.index];
  const parts = repeats.map((repeat, index) => [
    element(
      "p",
      { class: "outcome" },
      repeats.length > 1 && `Repeat ${index + 1} `,
      verdictBadge(repeat.verdict),
      repeat.why && ` ${repeat.why}`,
    ),
    repeat.verdict !== "NOT-ASKED" && [
      sideOf("With the bug", repeat.planted, reviewer, opensReasoning && index === 0),
      sideOf("On the clean twin", repeat.twin, reviewer, false),
    ],
  ]);
  return element("div", { class: "answer" }, element("h4", {}, reviewer.name), parts);
}

function answersOf(plant, reviewers, opensReasoning = false) {
  const answers = reviewers.map((reviewer) => answerOf(plant, reviewer, opensReasoning));
  return element("div", { class: "answers" }, answers);
}
