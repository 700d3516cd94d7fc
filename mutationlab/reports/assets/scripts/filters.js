// A view's filters, which always agree with the address.

function filtersOf(view) {
  return byId(view).querySelector("form.filters");
}

function addOptions(select, values, labelOf = (value) => value) {
  for (const value of values) {
    select.add(new Option(labelOf(value), value));
  }
}

function addReviewers(select) {
  for (const reviewer of REVIEWERS) {
    select.add(new Option(reviewer.shortName, reviewer.name));
  }
}

function chosenFilters(view) {
  return Object.fromEntries(new FormData(filtersOf(view)));
}

// A link may name what this run lacks. That filter then falls back to its default.
function setFilters(view, settings, defaults = {}) {
  for (const select of all("select", filtersOf(view))) {
    const wanted = settings[select.name];
    const isOffered = [...select.options].some((option) => option.value === wanted);
    select.value = isOffered ? wanted : (defaults[select.name] ?? "");
  }
  return chosenFilters(view);
}

function watchFilters(view, show) {
  filtersOf(view).addEventListener("change", () => {
    recordSettings(view, chosenFilters(view));
    show(chosenFilters(view));
  });
}
