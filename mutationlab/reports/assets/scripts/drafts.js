// The reader's new rulings. The browser keeps them over a reload, where it may.

const DRAFTS = new Map();
const DRAFTS_STORE = `mutationlab rulings ${RUN.seal}`;

function strikeOf(plant) {
  return { kind: "strike", fields: plant.ruling, place: placeOf(plant) };
}

// Nothing for a finding that is already right, or that names no line of its batch.
function rightOf({ file, line, said }) {
  if (!file.ruling || said.some((each) => each.kind === "right")) return undefined;
  const { path, ...version } = file.ruling;
  const place = `${file.path}:${line} ${file.version}`.trim();
  return { kind: "right", fields: { path, line, ...version }, place };
}

function draftKey({ kind, fields }) {
  return JSON.stringify([kind, fields]);
}

function draftOf(ruling) {
  return DRAFTS.get(draftKey(ruling));
}

function isReady(draft) {
  return draft.kind === "right" || draft.reason.trim() !== "";
}

function saveDraft(ruling, reason) {
  DRAFTS.set(draftKey(ruling), { ...ruling, reason });
  storeDrafts();
}

function dropDraft(ruling) {
  DRAFTS.delete(draftKey(ruling));
  storeDrafts();
}

function storeDrafts() {
  const reasons = [...DRAFTS].map(([key, draft]) => [key, draft.reason]);
  try {
    localStorage.setItem(DRAFTS_STORE, JSON.stringify(reasons));
  } catch {
    // Some browsers give a local file no storage. The drafts then last until the page is closed.
  }
}

function storedReasons() {
  try {
    return new Map(JSON.parse(localStorage.getItem(DRAFTS_STORE)));
  } catch {
    return new Map();
  }
}

// One that `score` has taken in since is no longer on offer, and so is no longer a draft.
function loadDrafts() {
  const reasons = storedReasons();
  DRAFTS.clear();
  if (reasons.size === 0) return;
  for (const ruling of [...PLANTS.map(strikeOf), ...FINDINGS.map(rightOf)].filter(Boolean)) {
    const key = draftKey(ruling);
    if (reasons.has(key)) DRAFTS.set(key, { ...ruling, reason: String(reasons.get(key)) });
  }
}
