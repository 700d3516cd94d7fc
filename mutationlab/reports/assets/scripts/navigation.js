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

// A new step in the browser's history, which Back undoes.
function recordSettings(changes) {
  const { view, settings } = readAddress();
  leaveStep();
  history.pushState({ step: Math.random() }, "", addressOf(view, { ...settings, ...changes }));
  enterStep(view);
}

// For a change that is too slight to be a step of its own.
function amendSettings(changes) {
  const { view, settings } = readAddress();
  history.replaceState(history.state, "", addressOf(view, { ...settings, ...changes }));
  enterStep(view);
}

// The page keeps the reader's place at each step, since the browser would scroll before it is drawn.
const PLACES = new Map();
const DRAWN = new Map(); // The address that each view shows now.
let step;
let focused = [];

// An element is known by its position, since a list may be drawn anew.
function positionOf(node) {
  const parent = node.parentElement;
  return parent ? [...positionOf(parent), [...parent.children].indexOf(node)] : [];
}

function elementAt(position) {
  return position.reduce((parent, index) => parent?.children[index], document.documentElement);
}

function leaveStep() {
  PLACES.set(step, { top: scrollY, focused });
}

function enterStep(view) {
  if (!history.state) history.replaceState({ step: Math.random() }, "");
  step = history.state.step;
  DRAWN.set(view, addressOf(view, readAddress().settings));
  // A view's link leads back to where the reader left it.
  linkTo(view).setAttribute("href", DRAWN.get(view));
}

function keepPlaceOverReload() {
  leaveStep();
  history.replaceState({ step, place: PLACES.get(step) }, "");
}

function notify(...words) {
  byId("notice").append(element("p", { class: "caveat" }, words));
}

function linkTo(view) {
  return document.querySelector(`nav a[href^="#${view}"]`);
}

function filtersOf(view) {
  return byId(view).querySelector("form.filters");
}

function addOptions(selector, values, labelOf = (value) => value) {
  for (const select of all(selector)) {
    select.append(...values.map((value) => new Option(labelOf(value), value)));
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
    if (wanted && !isOffered) notify(`This run has no ${wanted}, so the page ignores that filter.`);
    select.value = isOffered ? wanted : (defaults[select.name] ?? "");
  }
  return chosenFilters(view);
}

function applyFilters(view, filters) {
  recordSettings({ ...filters, shown: 0 });
  drawView(view);
}

// `draw(item, previous)` gives an item's elements. The address may ask for more than `atLeast`.
function showList(view, items, draw, pageSize, atLeast = 0) {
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
    focusOn(rows[0].querySelector("summary") ?? rows[0]);
  };
  list.replaceChildren();
  extendTo(Math.max(pageSize, atLeast, Number(readAddress().settings.shown) || 0));
}

function focusOn(target) {
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

const DRAW_VIEW = {
  compare: showCompare,
  plants: showPlants,
  pulls: showPull,
  findings: showFindings,
  rulings: showRulings,
};

function drawView(view) {
  fill(byId("notice"));
  DRAW_VIEW[view]?.(readAddress().settings);
}

function showAddress() {
  const { view, settings } = readAddress();
  const sections = all(".view");
  const chosen = sections.find((section) => section.id === view) ?? sections[0];
  leaveStep();
  for (const section of sections) {
    section.hidden = section !== chosen;
    linkTo(section.id).setAttribute("aria-current", section === chosen ? "page" : "false");
  }
  // What the reader unfolded stays so. Only the rulings can change while they are out of sight.
  if (DRAWN.get(view) === addressOf(view, settings) && view !== "rulings") fill(byId("notice"));
  else drawView(chosen.id);
  enterStep(chosen.id);
  const place = PLACES.get(step) ?? history.state.place;
  const linked = chosen.querySelector(`[data-number="${openNumbers(settings).at(-1)}"]`);
  const start = linked?.firstChild ?? chosen.querySelector("h2");
  focusOn((place?.focused.length && elementAt(place.focused)) || start);
  if (!place && linked && !byId("notice").firstChild) linked.scrollIntoView();
  else scrollTo(0, place?.top ?? 0);
}

function start() {
  document.body.classList.add("scripted");
  setUpRulings();
  setUpLists();
  setUpPulls();
  showExamples();
  setUpReplay();
  for (const form of all("form.filters")) {
    const view = form.parentElement.id;
    form.addEventListener("change", () => applyFilters(view, chosenFilters(view)));
  }
  history.scrollRestoration = "manual";
  addEventListener("focusin", (event) => (focused = positionOf(event.target)));
  addEventListener("beforeunload", keepPlaceOverReload);
  addEventListener("hashchange", showAddress);
  showAddress();
}

start();
