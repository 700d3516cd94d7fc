// The three lists: all plants, what one reviewer caught and another missed, and clean code.

// Plants.

const PLANTS_PER_PAGE = 50;
const MOST_NAMED_REVIEWERS = 3;

// Unless one is chosen, baselines are left out: `silent` would make every plant a miss.
function reviewersInView(filters) {
  return filters.reviewer ? [reviewerNamed(filters.reviewer)] : contenders();
}

function hasVerdict(plant, filters) {
  if (filters.verdict === "missed-by-all") return plant.missedByAll;
  return reviewersInView(filters).some((each) => verdictsOf(plant, each).includes(filters.verdict));
}

function fitsPlantFilters(plant, filters) {
  return (
    (!filters.verdict || hasVerdict(plant, filters)) &&
    (!filters.class || plant.defect === filters.class) &&
    (!filters.file || plant.path === filters.file)
  );
}

function missedByAllFirst(plants) {
  return plants.sort((one, other) => Boolean(other.missedByAll) - Boolean(one.missedByAll));
}

function namedBadgesOf(plant, reviewers) {
  return reviewers.map((reviewer) => {
    const badges = verdictsOf(plant, reviewer).map((verdict) => verdictBadge(verdict));
    return element("span", { title: reviewer.name }, reviewer.shortName, " ", badges);
  });
}

function badgesOf(plant, reviewers) {
  if (reviewers.length <= MOST_NAMED_REVIEWERS) return namedBadgesOf(plant, reviewers);
  const verdicts = reviewers.flatMap((reviewer) => verdictsOf(plant, reviewer));
  return distinct(verdicts)
    .sort()
    .map((verdict) => {
      const times = verdicts.filter((each) => each === verdict).length;
      return verdictBadge(verdict, `${times} ${verdict}`);
    });
}

function linkToPlant(plant, words) {
  return element("a", { href: addressOf("plants", { open: plant.number }) }, words);
}

function shellLine(words, line) {
  return line && remark(words, element("code", { class: "words" }, line));
}

function bugOf(plant) {
  return [
    plant.story && element("p", { class: "words" }, plant.story),
    plant.origin && remark(plant.origin),
    shellLine("Its witness passes on the clean code, and fails on the bug: ", plant.witness),
    shellLine("Its check passes on both: ", plant.check),
    editOf(plant),
    remark(linkToPull(plant.batch, plant, "See it in its pull request, with all comments.")),
  ];
}

// A chosen reviewer comes first, and the others stay beside it.
function plantBody(plant, filters) {
  const reviewers = distinct([...reviewersInView(filters), ...contenders(), ...REVIEWERS]);
  return element(
    "div",
    { class: "body" },
    bugOf(plant),
    answersOf(plant, reviewers),
    rulingControl(strikeOf(plant)),
  );
}

function openNumbers(settings) {
  return (settings.open ?? "").split("-").filter(Boolean).map(Number);
}

function recordOpen(plant, isOpen) {
  const { settings } = readAddress();
  const others = openNumbers(settings).filter((number) => number !== plant.number);
  const open = isOpen ? [...others, plant.number] : others;
  recordSettings({ open: open.join("-") });
}

function plantRow(plant, filters, startsOpen) {
  const summary = element(
    "summary",
    {},
    element("code", {}, placeOf(plant)),
    element("small", {}, plant.defect),
    plant.missedByAll && tagged("no reviewer caught it"),
    draftMark(strikeOf(plant)),
    element("span", { class: "badges" }, badgesOf(plant, reviewersInView(filters))),
  );
  const row = element("details", { class: "plant", "data-number": plant.number }, summary);

  function setOpen(isOpen) {
    if (isOpen && row.children.length === 1) row.append(plantBody(plant, filters));
    row.open = isOpen;
  }

  summary.addEventListener("click", (event) => {
    event.preventDefault();
    setOpen(!row.open);
    recordOpen(plant, row.open);
  });
  setOpen(startsOpen);
  return row;
}

function linkToFindingsIn(file) {
  const address = addressOf("findings", { file });
  return (
    filesWithFindings().includes(file) &&
    element("a", { href: address }, "See the findings on this file's clean code.")
  );
}

function notifyOfAbsentPlant(number) {
  const rulings = element("a", { href: "#rulings" }, "the rulings in force");
  if (number > RUN.lastNumber) notify(`This run has no plant ${number}.`);
  else notify(`Plant ${number} is struck from the score. See `, rulings, ".");
}

function showPlants(settings) {
  const filters = setFilters("plants", settings);
  const fits = (plant) => fitsPlantFilters(plant, filters);
  const plants = kindsOfBug().flatMap((kind) => missedByAllFirst(kind.plants.filter(fits)));
  const open = openNumbers(settings);
  const lastOpen = plants.findLastIndex((plant) => open.includes(plant.number));
  const draw = (plant, previous) => [
    kindHeading(plant, previous),
    plantRow(plant, filters, open.includes(plant.number)),
  ];
  showList("plants", plants, draw, PLANTS_PER_PAGE, lastOpen + 1);
  const status = byId("plants").querySelector(".status");
  fill(status, `${countOfBugs(fits)}. `, filters.file && linkToFindingsIn(filters.file));
  open.filter((number) => !plantNumbered(number)).forEach(notifyOfAbsentPlant);
}

// The view of what one reviewer caught and another missed.

const COMPARED_PER_PAGE = 10;

function comparedPlant(plant, reviewers) {
  const link = linkToPlant(plant, placeOf(plant));
  return element(
    "article",
    { class: "compared" },
    element("h3", {}, link, " ", element("small", {}, plant.defect)),
    bugOf(plant),
    answersOf(plant, reviewers, true),
  );
}

function showCompare(settings) {
  const [best, next = best] = distinct([...contenders(), ...REVIEWERS]);
  const filters = setFilters("compare", settings, { caught: best.name, missed: next.name });
  const [one, other] = [filters.caught, filters.missed].map(reviewerNamed);
  const wasAsked = (plant) =>
    fitsPlantFilters(plant, filters) &&
    [one, other].every((reviewer) => !verdictsOf(plant, reviewer).includes("NOT-ASKED"));
  const fits = (plant) =>
    wasAsked(plant) && plant.answers[one.index].caught && plant.answers[other.index].missed;
  const plants = kindsOfBug().flatMap((kind) => kind.plants.filter(fits));
  const draw = (plant, last) => [kindHeading(plant, last), comparedPlant(plant, [one, other])];
  showList("compare", plants, draw, COMPARED_PER_PAGE);
  byId("compare").querySelector(".status").textContent =
    one === other
      ? "This view needs two different reviewers."
      : `Caught by ${one.name} and missed by ${other.name}: ${countOfBugs(fits, wasAsked)}.`;
}

function swapCompared() {
  const { caught, missed } = chosenFilters("compare");
  applyFilters("compare", { caught: missed, missed: caught });
}

// The view of findings that point at no plant.

const FINDINGS_PER_PAGE = 50;
const KINDS = {
  "false-alarm": "false alarm, unjudged",
  spurious: "spurious: beside a bug, or on no real line",
  right: "right, and not counted",
  "outside-change": "outside the change, and not counted",
  "on-context": "on a context file, and not counted",
};

function filesWithFindings() {
  const paths = RUN.findingTotals.flatMap((total) => total.byPath.map(([path]) => path));
  return distinct(paths).filter(Boolean).sort();
}

// `said` is one reviewer's part in a finding, or its total of one kind.
function fitsKindAndReviewer(said, filters) {
  return (
    (!filters.kind || said.kind === filters.kind) &&
    (!filters.reviewer || REVIEWERS[said.reviewer].name === filters.reviewer)
  );
}

function fitsFindingFilters(finding, filters) {
  return (
    (!filters.file || finding.path === filters.file) &&
    finding.said.some((said) => fitsKindAndReviewer(said, filters))
  );
}

function saidOfFinding(said) {
  const reviewer = REVIEWERS[said.reviewer];
  return element(
    "div",
    { class: "answer" },
    element("h4", {}, reviewer.name, " ", element("small", {}, KINDS[said.kind])),
    said.quotes.map(([severity, text]) => element("p", {}, asWritten(text, reviewer, severity))),
  );
}

function whyRight(finding) {
  if (!finding.said.some((said) => said.kind === "right")) return undefined;
  const { reason } = finding;
  return remark(
    reason ? `Ruled right: ${reason}` : "A ruling, or a later fix, shows that this is right.",
  );
}

function findingRow(finding) {
  const { path, line, version, code, sharedBy } = finding;
  const ruling = rightOf(finding);
  const heading = element(
    "h3",
    {},
    element("code", {}, `${path}:${line}`),
    version && element("small", {}, ` ${version}`),
    sharedBy > 1 && [" ", tagged(`${sharedBy} reviewers`)],
  );
  return element(
    "article",
    { class: "finding" },
    heading,
    code.length > 0 && codeRows(code, [line]),
    element("div", { class: "answers" }, finding.said.map(saidOfFinding)),
    whyRight(finding),
    ruling && rulingControl(ruling),
  );
}

// For each reviewer, the findings that fit the filters but are not in the page.
function unlistedCounts(listed, filters) {
  const counts = REVIEWERS.map(() => 0);
  for (const total of RUN.findingTotals.filter((each) => fitsKindAndReviewer(each, filters))) {
    for (const [path, number] of total.byPath) {
      if (!filters.file || path === filters.file) counts[total.reviewer] += number;
    }
  }
  for (const said of listed.flatMap((finding) => finding.said)) {
    if (fitsKindAndReviewer(said, filters)) counts[said.reviewer] -= 1;
  }
  return counts;
}

function unlistedRemark(number, index) {
  const { name, kind } = REVIEWERS[index];
  if (number === 0) return undefined;
  if (kind === "baseline") {
    return remark(
      `${name} flags every line, so its ${count(number, "finding")} here are not listed.`,
    );
  }
  const where = kind === "panel" ? "Its members' journals have" : `reviews/${name}.jsonl has`;
  const words = `${name} has ${count(number, "more finding")} here, which this page does not list.`;
  return element("p", { class: "caveat" }, `${words} ${where} them all.`);
}

function showFindings(settings) {
  const filters = setFilters("findings", settings);
  const findings = FINDINGS.filter((finding) => fitsFindingFilters(finding, filters));
  const shared = findings.filter((finding) => finding.sharedBy > 1).length;
  showList("findings", findings, findingRow, FINDINGS_PER_PAGE);
  const sharing =
    shared > 0 ? `, of which several reviewers share ${shared.toLocaleString("en-US")}` : "";
  fill(
    byId("findings").querySelector(".status"),
    element("p", {}, `Listed: ${count(findings.length, "flagged line")}${sharing}.`),
    unlistedCounts(findings, filters).map(unlistedRemark),
    byId("failed") && remark("Some reviews failed, so a reviewer may not have seen every file."),
  );
}

function setUpLists() {
  const kinds = Object.keys(KINDS).filter((kind) =>
    RUN.findingTotals.some((total) => total.kind === kind),
  );
  const paths = distinct(PLANTS.map((plant) => plant.path)).sort();
  addOptions("[name=class]", distinct(PLANTS.map((plant) => plant.defect)).sort());
  addOptions("#plants [name=file], #compare [name=file]", paths);
  addOptions("#findings [name=file]", filesWithFindings());
  addOptions("[name=kind]", kinds, (kind) => KINDS[kind]);
  const names = REVIEWERS.map((reviewer) => reviewer.name);
  addOptions(".reviewers", names, (name) => reviewerNamed(name).shortName);
  byId("swap").addEventListener("click", swapCompared);
}
