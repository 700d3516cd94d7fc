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

// `below(line)` gives what stands under a line.
function codeRows(rows, pointedLines = [], below = () => []) {
  const drawn = rows.map((row) => [codeRow(row, pointedLines.includes(row[1])), below(row[1])]);
  return element("div", { class: "code" }, drawn);
}

function colourKey(labels) {
  const keys = Object.entries(labels).map(([style, text]) =>
    element("span", { class: style }, text),
  );
  return element("p", { class: "colour-key" }, keys);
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
    plant.isReal
      ? colourKey({ removed: "- the bug", added: "+ its fix" })
      : colourKey({ removed: "- the clean twin", added: "+ with the bug" }),
    codeRows(rows),
    cutRemark(cut, "line", `batches/${plant.batch}/`),
    plant.accepted && remark(plant.accepted),
  );
}

function verdictBadge(verdict, text = verdict) {
  return element("b", { class: `verdict ${verdict.toLowerCase()}` }, text);
}

function tagged(text) {
  return text && element("small", { class: "tag" }, text);
}

function asWritten(text, reviewer, severity) {
  const journal = element("code", {}, `reviews/${reviewer.name}.jsonl`);
  const isCut = text.endsWith(RUN.cutMark);
  return [
    severity && [tagged(severity), " "],
    element("span", { class: "words" }, text || "(no message)"),
    isCut && element("small", {}, " The whole text is in ", journal, "."),
  ];
}

function quoteOf([first, last, severity, words], reviewer) {
  const lines = last > first ? `lines ${first}-${last}` : `line ${first}`;
  return element("p", {}, element("b", {}, lines), " ", asWritten(words, reviewer, severity));
}

function failureOf(review, reviewer) {
  if (review.unasked) return remark("This review was not made.");
  return review.error && element("p", {}, "The review failed: ", asWritten(review.error, reviewer));
}

function folded(title, content, isOpen) {
  const box = { class: "tall", tabindex: 0, role: "group", "aria-label": title };
  return element(
    "details",
    { class: "folded", ...(isOpen && { open: "" }) },
    element("summary", {}, title),
    element("div", box, content),
  );
}

// How a model came to its answer.
function workOf({ read, calls, reasoning }, reviewer, opensReasoning) {
  const listed = read?.map((call) => element("p", {}, element("code", {}, call)));
  const rest = cutRemark(calls - read?.length, "call", `reviews/${reviewer.name}.jsonl`);
  return [
    read && folded(`What it read (${count(calls, "call")})`, [listed, rest]),
    reasoning && folded("Its reasoning", asWritten(reasoning, reviewer), opensReasoning),
  ];
}

function sideOf(title, { matched, quotes = [], more } = {}, review, reviewer, opensReasoning) {
  return element(
    "div",
    { class: "side" },
    element("h5", {}, title),
    matched?.map(([path, quote]) => [
      remark(tagged("the judge's match"), " in ", element("code", {}, path)),
      quoteOf(quote, reviewer),
    ]),
    quotes.map((quote) => quoteOf(quote, reviewer)),
    more && remark(`And ${count(more, "finding")} further from the bug.`),
    failureOf(review, reviewer) || (!matched && !quotes.length && remark("Nothing in this file.")),
    workOf(review, reviewer, opensReasoning),
  );
}

function answerOf(plant, reviewer, opensReasoning) {
  const { repeats } = plant.answers[reviewer.index];
  const [ofBatch, ofTwin] = [plant.batch, plant.twin].map((id) => RUN.reviews[id][reviewer.index]);
  const twinTitle = plant.isReal ? "With the fix" : "On the clean twin";
  const parts = repeats.map((repeat, index) => [
    element(
      "p",
      { class: "outcome" },
      repeats.length > 1 && `Repeat ${index + 1} `,
      verdictBadge(repeat.verdict),
      repeat.why && ` ${repeat.why}`,
      repeat.byLocation && remark("By the lines alone: ", verdictBadge(repeat.byLocation)),
    ),
    repeat.verdict !== "NOT-ASKED" && [
      sideOf("With the bug", repeat.planted, ofBatch[index], reviewer, opensReasoning && !index),
      sideOf(twinTitle, repeat.twin, ofTwin[index], reviewer, false),
    ],
  ]);
  return element("div", { class: "answer" }, element("h4", {}, reviewer.name), parts);
}

function answersOf(plant, reviewers, opensReasoning = false) {
  const answers = reviewers.map((reviewer) => answerOf(plant, reviewer, opensReasoning));
  return element("div", { class: "answers" }, answers);
}
