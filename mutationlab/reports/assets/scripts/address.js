// The address holds the view and all its settings, as in `#plants?verdict=MISS&open=12`.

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
