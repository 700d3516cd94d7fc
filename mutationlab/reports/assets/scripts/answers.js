// What reviewers said of a plant and of its twin, side by side.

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
  return element("p", {}, element("b", {}, lines), " ", asWritten(RUN.words[words], reviewer));
}

function findingsOfSide(side, reviewer) {
  if (side.unasked) return remark("This review was not made.");
  if (side.error)
    return element("p", {}, "The review failed: ", asWritten(RUN.words[side.error], reviewer));
  if (!side.quotes) return remark("Nothing in this file.");
  return [
    side.quotes.map((quote) => quoteOf(quote, reviewer)),
    side.more && remark(`And ${count(side.more, "finding")} further from the bug.`),
  ];
}

function reasoningOf(side, reviewer, isOpen) {
  const text = asWritten(RUN.reasoning[side.reasoning], reviewer);
  return element(
    "details",
    { class: "reasoning", ...(isOpen && { open: "" }) },
    element("summary", {}, "Its reasoning"),
    element("div", { class: "tall", tabindex: 0, role: "group", "aria-label": "Reasoning" }, text),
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
      repeat.why && ` ${RUN.words[repeat.why]}`,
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
