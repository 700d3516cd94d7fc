// The walkthrough's stages, as tabs, and its examples.

function chooseStage(chosen) {
  const tabs = all("#stages button");
  all(".stage").forEach((stage, index) => {
    stage.hidden = index !== chosen;
    tabs[index].setAttribute("aria-selected", index === chosen);
  });
  return tabs[chosen];
}

function stageTab(stage, index, stages) {
  const attributes = {
    type: "button",
    id: `${stage.id}-tab`,
    role: "tab",
    "aria-controls": stage.id,
  };
  const tab = element("button", attributes, stage.querySelector("h3").textContent);
  stage.setAttribute("role", "tabpanel");
  stage.setAttribute("aria-labelledby", tab.id);
  tab.addEventListener("click", () => chooseStage(index));
  tab.addEventListener("keydown", (event) => {
    const next = { ArrowRight: index + 1, ArrowLeft: index - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    chooseStage((next + stages.length) % stages.length).focus();
  });
  return tab;
}

function setUpStages() {
  fill(byId("stages"), all(".stage").map(stageTab));
  chooseStage(0);
  for (const example of all("[data-edit]")) {
    fill(example, editOf(plantNumbered(example.dataset.edit)));
  }
}
