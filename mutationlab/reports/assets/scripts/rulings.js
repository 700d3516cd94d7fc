// The reader's new rulings: their drafts, their text for rulings.toml, and their controls.

// The browser keeps drafts over a reload, where it may.
const DRAFTS = new Map();
const DRAFTS_STORE = `mutationlab rulings ${RUN.seal}`;

function strikeOf(plant) {
  return { kind: "strike", fields: plant.ruling, place: placeOf(plant) };
}

// Nothing for a finding that is already right, or that names no line of its batch.
function rightOf(finding) {
  const { line, ruling, said } = finding;
  if (!ruling || said.some((each) => each.kind === "right")) return undefined;
  const { path, ...version } = ruling;
  const place = `${finding.path}:${line} ${finding.version}`.trim();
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

// TOML refuses DEL, and the others would be unseen or would reorder the text around them.
const UNSEEN = /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g;
const HALF_A_CHARACTER = /\p{Surrogate}/gu;

function unicodeEscape(character) {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

// TOML takes JSON's numbers, and its strings with all their escapes.
function tomlValue(value) {
  const whole = typeof value === "string" ? value.replace(HALF_A_CHARACTER, "\ufffd") : value;
  return JSON.stringify(whole).replace(UNSEEN, unicodeEscape);
}

function tomlOfRuling({ kind, fields, reason }) {
  const entries = Object.entries(reason.trim() ? { ...fields, reason: reason.trim() } : fields);
  const lines = entries.map(([name, value]) => `${name} = ${tomlValue(value)}\n`);
  return `[[${kind}]]\n${lines.join("")}`;
}

// The comment keeps the text valid after a file whose last line has no line break.
function tomlOfRulings(rulings) {
  return ["# From report.html\n", ...rulings.map(tomlOfRuling)].join("\n");
}

const RULING_WORDS = {
  right: { make: "Mark as right", undo: "Unmark", reason: "Why is it right? (optional)" },
  strike: {
    make: "Strike as harmless",
    undo: "Keep this plant",
    reason: "Why is it harmless? (required)",
  },
};

function rulingControl(ruling) {
  const words = RULING_WORDS[ruling.kind];
  const toggle = element("button", { type: "button" });
  const reason = element("input", { type: "text", autocomplete: "off" });
  const text = element("pre", {});
  const advice = remark(
    "It is now in ",
    element("a", { href: "#rulings" }, "the text for rulings.toml"),
    ".",
  );
  const preview = element("div", { class: "preview" }, text, advice);
  const label = element("label", {}, words.reason, reason);

  function refresh() {
    const draft = draftOf(ruling);
    toggle.textContent = draft ? words.undo : words.make;
    label.hidden = !draft;
    preview.hidden = !draft || !isReady(draft);
    text.textContent = draft ? tomlOfRuling(draft) : "";
  }

  function refreshAll() {
    refresh();
    showDraftsText();
  }

  toggle.addEventListener("click", () => {
    if (draftOf(ruling)) dropDraft(ruling);
    else saveDraft(ruling, reason.value);
    refreshAll();
    if (!label.hidden) reason.focus();
  });
  reason.addEventListener("input", () => {
    saveDraft(ruling, reason.value);
    refreshAll();
  });
  reason.value = draftOf(ruling)?.reason ?? "";
  refresh();
  return element("div", { class: "ruling" }, toggle, label, preview);
}

function draftsStatus(ready) {
  if (DRAFTS.size === 0) return "You have made none on this page yet.";
  const waiting = DRAFTS.size - ready.length;
  const strikes = ready.filter((draft) => draft.kind === "strike").length;
  const sentences = [
    `The text holds ${count(ready.length, "ruling")}.`,
    waiting > 0 && `It leaves out ${count(waiting, "strike")} with no reason yet.`,
    strikes === PLANTS.length && "That strikes every plant, which leaves nothing to score.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function showDraftsText() {
  const ready = [...DRAFTS.values()].filter(isReady);
  byId("rulings-text").value = tomlOfRulings(ready);
  byId("drafts-ready").hidden = ready.length === 0;
  byId("drafts-status").textContent = draftsStatus(ready);
  linkTo("rulings").textContent = DRAFTS.size > 0 ? `Rulings (${DRAFTS.size} new)` : "Rulings";
}

async function copyRulings() {
  byId("rulings-text").select();
  try {
    await navigator.clipboard.writeText(byId("rulings-text").value);
    byId("drafts-status").textContent = "The text is copied.";
  } catch {
    byId("drafts-status").textContent =
      "This browser lets no page copy. The text is selected for you.";
  }
}

function showRulings() {
  const rows = [...DRAFTS.values()].map((draft) =>
    element("div", { class: "draft" }, element("code", {}, draft.place), rulingControl(draft)),
  );
  fill(byId("drafts"), rows);
  showDraftsText();
}

function takeStoredDrafts() {
  loadDrafts();
  showRulings();
}

function setUpRulings() {
  takeStoredDrafts();
  // Or two tabs of one report would overwrite each other's drafts.
  addEventListener("storage", takeStoredDrafts);
  byId("copy").addEventListener("click", copyRulings);
}
