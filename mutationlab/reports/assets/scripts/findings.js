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
    (!filters.file || finding.file.path === filters.file) &&
    finding.said.some((said) => fitsKindAndReviewer(said, filters))
  );
}

function saidOfFinding(said) {
  const reviewer = REVIEWERS[said.reviewer];
  const texts = said.words.map((number) => RUN.findings.words[number] || "(no message)");
  return element(
    "div",
    { class: "answer" },
    element("h4", {}, reviewer.name, " ", element("small", {}, KINDS[said.kind])),
    texts.map((text) => element("p", {}, asWritten(text, reviewer))),
  );
}

function whyRight(finding) {
  if (!finding.said.some((said) => said.kind === "right")) return undefined;
  const reason = RUN.findings.words[finding.reason];
  return remark(
    reason ? `Ruled right: ${reason}` : "A ruling, or a later fix, shows that this is right.",
  );
}

function findingRow(finding) {
  const { file, line, sharedBy } = finding;
  const ruling = rightOf(finding);
  const heading = element(
    "h3",
    {},
    element("code", {}, `${file.path}:${line}`),
    file.version && element("small", {}, ` ${file.version}`),
    sharedBy > 1 && [" ", element("small", { class: "tag" }, `${sharedBy} reviewers`)],
  );
  return element(
    "article",
    { class: "finding" },
    heading,
    codeAround(finding),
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
  const words = `${name} has ${count(number, "more finding")} here, for which this page has no room.`;
  return element("p", { class: "caveat" }, `${words} ${where} them all.`);
}

function showFindings(settings) {
  const filters = setFilters("findings", settings);
  const findings = FINDINGS.filter((finding) => fitsFindingFilters(finding, filters));
  const shared = findings.filter((finding) => finding.sharedBy > 1).length;
  showList("findings", findings, {
    draw: findingRow,
    pageSize: FINDINGS_PER_PAGE,
    atLeast: settings.shown,
  });
  const sharing =
    shared > 0 ? `, of which several reviewers share ${shared.toLocaleString("en-US")}` : "";
  fill(
    byId("findings").querySelector(".status"),
    element("p", {}, `Listed: ${count(findings.length, "flagged line")}${sharing}.`),
    unlistedCounts(findings, filters).map(unlistedRemark),
    byId("failed") && remark("Some reviews failed, so a reviewer may not have seen every file."),
  );
}

function setUpFindings() {
  const selects = filtersOf("findings").elements;
  const kinds = Object.keys(KINDS).filter((kind) =>
    RUN.findingTotals.some((total) => total.kind === kind),
  );
  addOptions(selects.kind, kinds, (kind) => KINDS[kind]);
  addReviewers(selects.reviewer);
  addOptions(selects.file, filesWithFindings());
  watchFilters("findings", showFindings);
}
