// A whole pull request, with its plants and each reviewer's comments in place.

function pullOf(batch) {
  return RUN.pulls.find((pull) => pull.batch === batch);
}

function plantsIn(batch) {
  return PLANTS.filter((plant) => plant.batch === batch);
}

function titleOfPull(batch) {
  const { pair } = pullOf(batch);
  const paths = plantsIn(batch).map((plant) => plant.path);
  return `${pair ? `pair ${pair}, ` : ""}${batch}: ${paths.join(", ")}`;
}

function linkToPull(batch, plant, words) {
  const href = addressOf("pulls", { batch, open: plant.number });
  return pullOf(batch) && element("a", { href }, words);
}

// A plant of this pull request, or the clean place of one that is in its twin.
function markOfPlant(plant, batch, reviewers) {
  const isLive = plant.batch === batch;
  const badges = element("div", { class: "badges" }, namedBadgesOf(plant, reviewers));
  const facts = isLive
    ? [plant.story, badges]
    : ["The twin has ", linkToPull(plant.batch, plant, "a bug in this place"), ". "];
  return element(
    "div",
    { class: `note ${isLive ? "live" : "clean"}`, "data-number": plant.number },
    isLive ? linkToPlant(plant, `Bug: ${plant.defect}`) : element("b", {}, "Clean here"),
    ". ",
    facts,
  );
}

function notesOfPull(batch, reviews, reviewers) {
  const marks = PLANTS.filter((plant) => [plant.batch, plant.twin].includes(batch)).map((plant) => {
    const lines = plant.batch === batch ? plant.lines : plant.twinLines;
    return { path: plant.path, line: lines[0], note: markOfPlant(plant, batch, reviewers) };
  });
  const comments = reviews.flatMap(({ review, reviewer, title }) =>
    (review.comments ?? []).map(([path, quote]) => {
      const said = [element("h4", {}, title), quoteOf(quote, reviewer)];
      return { path, line: quote[0], note: element("div", { class: "note comment" }, said) };
    }),
  );
  return [...marks, ...comments];
}

function fileOfPull({ path, rows = [], cut = 0 }, batch, notes) {
  const own = notes.filter((each) => each.path === path);
  const below = (line) => own.filter((each) => each.line === line).map((each) => each.note);
  const apart = own.filter((each) => !rows.some((row) => row[1] === each.line));
  const bugs = plantsIn(batch).filter((plant) => plant.path === path);
  return element(
    "details",
    { class: "change", ...(own.length > 0 && { open: "" }) },
    element("summary", {}, element("code", {}, path), bugs.length > 0 && tagged("has a bug")),
    codeRows(rows, bugs.flatMap((plant) => plant.lines), below),
    cutRemark(cut, "line", `changes/${batch}/change.diff`),
    apart.length > 0 && [remark("On lines that are not shown:"), apart.map((each) => each.note)],
  );
}

function summaryOfReview({ review, reviewer, title }) {
  const { comments = [], more = 0 } = review;
  return element(
    "div",
    { class: "answer" },
    element("h4", {}, title),
    failureOf(review, reviewer) || remark(count(comments.length + more, "comment")),
    cutRemark(more, "comment", `reviews/${reviewer.name}.jsonl`),
    workOf(review, reviewer),
  );
}

function showPull(settings) {
  const filters = setFilters("pulls", settings, { batch: RUN.pulls[0].batch });
  const { batch, files, cut } = pullOf(filters.batch);
  const reviewers = reviewersInView(filters);
  const reviews = reviewers.flatMap((reviewer) =>
    RUN.reviews[batch][reviewer.index].map((review, repeat, repeats) => {
      const title = reviewer.name + (repeats.length > 1 ? `, repeat ${repeat + 1}` : "");
      return { review, reviewer, title };
    }),
  );
  const notes = notesOfPull(batch, reviews, reviewers);
  const paths = distinct([...files, ...notes].map((each) => each.path));
  const bugs = plantsIn(batch).map((plant) => [" ", linkToPull(batch, plant, placeOf(plant))]);
  const fileAt = (path) => files.find((file) => file.path === path) ?? { path };
  fill(
    byId("pull"),
    element("p", {}, "Its bugs:", bugs),
    element("div", { class: "answers" }, reviews.map(summaryOfReview)),
    colourKey({ removed: "- removed", added: "+ added", pointed: "a bug, unmarked for reviewers" }),
    paths.map((path) => fileOfPull(fileAt(path), batch, notes)),
    cutRemark(cut, "file", `changes/${batch}/change.diff`),
  );
}

function setUpPulls() {
  addOptions("[name=batch]", RUN.pulls.map((pull) => pull.batch), titleOfPull);
  if (RUN.pulls.length > 0) return;
  byId("pulls").remove();
  linkTo("pulls").remove();
}
