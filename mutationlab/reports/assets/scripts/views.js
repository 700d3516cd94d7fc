// Shows the view that the address names, and starts the page.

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
