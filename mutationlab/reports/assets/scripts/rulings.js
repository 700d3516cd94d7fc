// The control that makes a ruling, and the view that gives the text of them all.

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
