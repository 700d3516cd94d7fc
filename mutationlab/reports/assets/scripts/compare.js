// The view of what one reviewer caught and another missed.

const COMPARED_PER_PAGE = 10;

function comparedPlant(plant, reviewers) {
  const link = element("a", { href: addressOf("plants", { open: plant.number }) }, placeOf(plant));
  const seeChange = element(
    "a",
    { href: link.getAttribute("href") },
    "See the change as the reviewers saw it.",
  );
  return element(
    "article",
    { class: "compared" },
    element("h3", {}, link, " ", element("small", {}, plant.defect)),
    storyOf(plant),
    editOf(plant),
    plant.change && remark(seeChange),
    answersOf(plant, reviewers, true),
  );
}

function isAsked(answer) {
  return answer.repeats.every((repeat) => repeat.verdict !== "NOT-ASKED");
}

function showCompare(settings) {
  const [best, next = best] = distinct([...contenders(), ...REVIEWERS]);
  const filters = setFilters("compare", settings, { caught: best.name, missed: next.name });
  const [one, other] = [filters.caught, filters.missed].map(reviewerNamed);
  const fits = (plant) => plant.answers[one.index].caught && plant.answers[other.index].missed;
  const wasAsked = (plant) => [one, other].every(({ index }) => isAsked(plant.answers[index]));
  const plants = kindsOfBug().flatMap((kind) => kind.plants.filter(fits));
  showList("compare", plants, {
    draw: (plant, previous) => [kindHeading(plant, previous), comparedPlant(plant, [one, other])],
    pageSize: COMPARED_PER_PAGE,
    atLeast: settings.shown,
  });
  byId("compare").querySelector(".status").textContent =
    one === other
      ? "This view needs two different reviewers."
      : `Caught by ${one.name} and missed by ${other.name}: ${countOfBugs(fits, wasAsked)}.`;
}

function swapCompared() {
  const { caught, missed } = chosenFilters("compare");
  const swapped = { caught: missed, missed: caught };
  recordSettings("compare", swapped);
  showCompare(swapped);
}

function setUpCompare() {
  for (const select of all("select", filtersOf("compare"))) {
    addReviewers(select);
  }
  watchFilters("compare", showCompare);
  byId("swap").addEventListener("click", swapCompared);
}
