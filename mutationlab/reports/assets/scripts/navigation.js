// Starts the page, and keeps the view, its filters and its paging in step with the address,
// as in `#plants?verdict=MISS&open=12`.

function readAddress() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { view, settings: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

function addressOf(view, settings) {
  const query = new URLSearchParams(Object.entries(settings).filter(([, value]) => value));
  return String(query) ? `#${view}?${query}` : `#${view}`;
}

// For a change that the page already shows. Back undoes it.
function recordSettings(view, settings) {
  history.pushState(null, "", addressOf(view, settings));
  rememberAddress(view);
}

// For one that is too slight to be a step of its own.
function amendSettings(changes) {
  const { view, settings } = readAddress();
  history.replaceState(null, "", addressOf(view, { ...settings, ...changes }));
  rememberAddress(view);
}

// A view's link leads back to where the reader left it.
function rememberAddress(view) {
  linkTo(view).setAttribute("href", addressOf(view, readAddress().settings));
}

function linkTo(view) {
  return document.querySelector(`nav a[href^="#${view}"]`);
}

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

// `draw(item, previous)` gives an item's elements. At least `atLeast` items are shown at once.
function showList(view, items, { draw, pageSize, atLeast }) {
  const list = byId(view).querySelector(".list");
  const more = byId(view).querySelector(".more");
  let shown = 0;

  function extendTo(length) {
    const end = Math.min(length, items.length);
    const rows = [];
    for (; shown < end; shown++) {
      rows.push(...[draw(items[shown], items[shown - 1])].flat().filter(Boolean));
    }
    list.append(...rows);
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en-US")} left)`;
    more.hidden = shown === items.length;
    return rows;
  }

  more.onclick = () => {
    const rows = extendTo(shown + pageSize);
    amendSettings({ shown });
    // The button keeps the focus. When it goes, the first new row takes it over.
    if (more.hidden) focusOn(rows[0].querySelector("summary") ?? rows[0]);
  };
  list.replaceChildren();
  extendTo(Math.max(pageSize, Number(atLeast) || 0));
}

function focusOn(target) {
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus();
}

const DRAW_VIEW = {
  compare: showCompare,
  plants: showPlants,
  findings: showFindings,
  rulings: showRulings,
};

function showAddress() {
  const { view, settings } = readAddress();
  const sections = all(".view");
  const chosen = sections.find((section) => section.id === view) ?? sections[0];
  const isAnotherView = chosen.hidden;
  for (const section of sections) {
    section.hidden = section !== chosen;
    linkTo(section.id).setAttribute("aria-current", section === chosen ? "page" : "false");
  }
  const target = DRAW_VIEW[chosen.id]?.(settings);
  rememberAddress(chosen.id);
  if (target) {
    target.scrollIntoView();
    target.querySelector("summary").focus({ preventScroll: true });
  } else if (isAnotherView) {
    scrollTo(0, 0);
    chosen.querySelector("h2").focus({ preventScroll: true });
  }
}

function start() {
  document.body.classList.add("scripted");
  setUpRulings();
  setUpCompare();
  setUpPlants();
  setUpFindings();
  setUpStages();
  setUpReplay();
  addEventListener("hashchange", showAddress);
  showAddress();
}

start();
