// The view of all plants.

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
  return [
    ...plants.filter((plant) => plant.missedByAll),
    ...plants.filter((plant) => !plant.missedByAll),
  ];
}

function badgesOf(plant, reviewers) {
  if (reviewers.length <= MOST_NAMED_REVIEWERS) {
    return reviewers.map((reviewer) => {
      const badges = verdictsOf(plant, reviewer).map((verdict) => verdictBadge(verdict));
      return element("span", { title: reviewer.name }, reviewer.shortName, " ", badges);
    });
  }
  const verdicts = reviewers.flatMap((reviewer) => verdictsOf(plant, reviewer));
  return distinct(verdicts)
    .sort()
    .map((verdict) => {
      const times = verdicts.filter((each) => each === verdict).length;
      return verdictBadge(verdict, `${times} ${verdict}`);
    });
}

function storyOf(plant) {
  return [
    plant.story && element("p", { class: "words" }, RUN.words[plant.story]),
    plant.origin && remark(RUN.words[plant.origin]),
  ];
}

// A chosen reviewer comes first, and the others stay beside it.
function plantBody(plant, filters) {
  const reviewers = distinct([...reviewersInView(filters), ...contenders(), ...REVIEWERS]);
  return element(
    "div",
    { class: "body" },
    storyOf(plant),
    plant.change && element("h4", {}, "The bug, against the clean twin"),
    editOf(plant),
    plant.change && changeOf(plant),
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
  recordSettings("plants", { ...settings, open: open.join("-") });
}

function plantRow(plant, filters, startsOpen) {
  const summary = element(
    "summary",
    {},
    element("code", {}, placeOf(plant)),
    element("small", {}, plant.defect),
    plant.missedByAll && element("small", { class: "tag" }, "no reviewer caught it"),
    element("span", { class: "badges" }, badgesOf(plant, reviewersInView(filters))),
  );
  const row = element("details", { class: "plant", id: `plant-${plant.number}` }, summary);

  function setOpen(isOpen) {
    if (isOpen && row.children.length === 1) row.append(plantBody(plant, filters));
    row.open = isOpen;
  }

  summary.addEventListener("click", (event) => {
    event.preventDefault();
    setOpen(!row.open);
    scrollChangesToTheBug(row);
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

// Returns the row that a link points to, if it does.
function showPlants(settings) {
  const filters = setFilters("plants", settings);
  const fits = (plant) => fitsPlantFilters(plant, filters);
  const plants = kindsOfBug().flatMap((kind) => missedByAllFirst(kind.plants.filter(fits)));
  const open = openNumbers(settings);
  const lastOpen = plants.findLastIndex((plant) => open.includes(plant.number));
  showList("plants", plants, {
    draw: (plant, previous) => [
      kindHeading(plant, previous),
      plantRow(plant, filters, open.includes(plant.number)),
    ],
    pageSize: PLANTS_PER_PAGE,
    atLeast: Math.max(lastOpen + 1, Number(settings.shown) || 0),
  });
  const status = byId("plants").querySelector(".status");
  fill(status, `${countOfBugs(fits)}. `, filters.file && linkToFindingsIn(filters.file));
  scrollChangesToTheBug(byId("plants"));
  return byId(`plant-${open.at(-1)}`);
}

function setUpPlants() {
  const selects = filtersOf("plants").elements;
  addReviewers(selects.reviewer);
  addOptions(selects.class, distinct(PLANTS.map((plant) => plant.defect)).sort());
  addOptions(selects.file, distinct(PLANTS.map((plant) => plant.path)).sort());
  watchFilters("plants", showPlants);
}
