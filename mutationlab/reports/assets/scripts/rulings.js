// The reader's new rulings: their drafts, their text for rulings.toml, and their controls.

// The browser keeps drafts over a reload, where it may.
const DRAFTS = new Map();
const DRAFTS_STORE = `mutationlab rulings ${RUN.seal}`;
let isStored = true; // Some browsers give a local file no storage.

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

// Another tab may have changed the drafts, so each change starts from what is stored.
function changeDraft(ruling, reason) {
  loadDrafts();
  if (reason === undefined) DRAFTS.delete(draftKey(ruling));
  else DRAFTS.set(draftKey(ruling), { ...ruling, reason });
  storeDrafts();
  showDrafts();
}

function storeDrafts() {
  const reasons = [...DRAFTS].map(([key, draft]) => [key, draft.reason]);
  try {
    localStorage.setItem(DRAFTS_STORE, JSON.stringify(reasons));
  } catch {
    isStored = false;
  }
}

// One that `score` has taken in since is no longer on offer, and so is no longer a draft.
function loadDrafts() {
  if (!isStored) return;
  try {
    const reasons = new Map(JSON.parse(localStorage.getItem(DRAFTS_STORE)));
    DRAFTS.clear();
    for (const ruling of [...PLANTS.map(strikeOf), ...FINDINGS.map(rightOf)].filter(Boolean)) {
      const key = draftKey(ruling);
      if (reasons.has(key)) DRAFTS.set(key, { ...ruling, reason: String(reasons.get(key)) });
    }
  } catch {
    // Nothing that can be read is stored, so the drafts in this page stand.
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
    if (draft && reason.value !== draft.reason) reason.value = draft.reason;
  }

  // The button does what it says, whatever another tab has done since.
  toggle.addEventListener("click", () => {
    loadDrafts();
    changeDraft(ruling, label.hidden ? (draftOf(ruling)?.reason ?? reason.value) : undefined);
    if (!label.hidden) reason.focus();
  });
  reason.addEventListener("input", () => changeDraft(ruling, reason.value));
  return followingDrafts(element("div", { class: "ruling" }, toggle, label, preview), refresh);
}

function draftMark(ruling) {
  const mark = tagged("strike drafted");
  return followingDrafts(mark, () => (mark.hidden = !draftOf(ruling)));
}

// `showDrafts` calls `refresh` again for as long as the element is in the page.
function followingDrafts(made, refresh) {
  made.classList.add("follows-drafts");
  made.refresh = refresh;
  refresh();
  return made;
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

function showDrafts() {
  all(".follows-drafts").forEach((each) => each.refresh());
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
  showDrafts();
}

function takeStoredDrafts() {
  loadDrafts();
  showRulings();
}

function setUpRulings() {
  takeStoredDrafts();
  addEventListener("storage", takeStoredDrafts);
  byId("copy").addEventListener("click", copyRulings);
}
