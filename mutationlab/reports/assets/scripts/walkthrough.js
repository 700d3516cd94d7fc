// "How it works": the examples, and one reviewer's verdicts played a plant at a time.

function showExamples() {
  for (const example of all("[data-edit]")) {
    fill(example, editOf(plantNumbered(example.dataset.edit)));
  }
}

const POINTS = { HIT: 1, BACKWARDS: -1 };
const REPLAY_MILLISECONDS = 6000;
const REPLAY = { plants: [], done: 0, verdicts: [], timer: undefined };

function pauseReplay() {
  clearInterval(REPLAY.timer);
  REPLAY.timer = undefined;
  byId("replay-play").textContent = "Play";
}

function resetReplay() {
  pauseReplay();
  // The first kind is the one that ranks the reviewers.
  Object.assign(REPLAY, { plants: kindsOfBug()[0].plants, done: 0, verdicts: [] });
  fill(
    byId("replay-cells"),
    REPLAY.plants.map(() => element("i", {})),
  );
  byId("replay-cells").classList.toggle("many", REPLAY.plants.length > 300);
  byId("replay-status").textContent = "One square is one plant.";
}

function isReplayOver() {
  return REPLAY.done === REPLAY.plants.length;
}

function rateSoFar() {
  if (REPLAY.verdicts.every((verdict) => verdict === "ERROR")) return "none";
  const points = REPLAY.verdicts.reduce((sum, verdict) => sum + (POINTS[verdict] ?? 0), 0);
  return (points / REPLAY.verdicts.length).toFixed(2);
}

function stepReplay() {
  const plant = REPLAY.plants[REPLAY.done];
  const verdicts = verdictsOf(plant, reviewerNamed(byId("replay-reviewer").value));
  REPLAY.verdicts.push(...verdicts.filter((verdict) => verdict !== "NOT-ASKED"));
  byId("replay-cells").children[REPLAY.done].className = verdicts[0].toLowerCase();
  REPLAY.done += 1;
  byId("replay-status").textContent =
    `${REPLAY.done} of ${REPLAY.plants.length}: ${verdicts.join(", ")} on ${plant.defect} ` +
    `at ${placeOf(plant)}. Net catch rate so far: ${rateSoFar()}`;
  if (isReplayOver()) pauseReplay();
}

function stepReplayByHand() {
  if (isReplayOver()) resetReplay();
  pauseReplay();
  stepReplay();
}

function playOrPauseReplay() {
  if (REPLAY.timer) return pauseReplay();
  if (isReplayOver()) resetReplay();
  byId("replay-play").textContent = "Pause";
  // A large run takes several steps at once, so that it lasts no longer than a small one.
  const stride = Math.ceil(REPLAY.plants.length / 200);
  const pause = Math.min(600, (REPLAY_MILLISECONDS * stride) / REPLAY.plants.length);
  REPLAY.timer = setInterval(() => {
    for (let step = 0; step < stride && !isReplayOver(); step++) stepReplay();
  }, pause);
}

function setUpReplay() {
  byId("replay-reviewer").addEventListener("change", resetReplay);
  byId("replay-step").addEventListener("click", stepReplayByHand);
  byId("replay-play").addEventListener("click", playOrPauseReplay);
  resetReplay();
}
