// Code: a plant's edit, the pull request that held it, and the lines around a finding.

const ROW_STYLES = { "-": "removed", "+": "added", "@": "between", " ": "kept" };

function codeRow([sign, number, head, changed, tail], isPointedAt) {
  return element(
    "div",
    { class: `row ${ROW_STYLES[sign]}${isPointedAt ? " pointed" : ""}` },
    element("span", { class: "number" }, String(number ?? "")),
    element("span", { class: "sign" }, sign === "@" ? "" : sign),
    element("code", {}, head, changed && element("mark", {}, changed), tail),
  );
}

function codeRows(rows, pointedLines = []) {
  const drawn = rows.map((row) => codeRow(row, pointedLines.includes(row[1])));
  return element("div", { class: "code" }, drawn);
}

function colourKey(labels) {
  const keys = Object.entries(labels).map(([style, text]) =>
    element("span", { class: style }, text),
  );
  return element("p", { class: "colour-key" }, keys);
}

function cutRemark(number, noun, wholeIsIn) {
  const words = `The page leaves out ${count(number, `more ${noun}`)} here. See `;
  return number > 0 && remark(words, element("code", {}, wholeIsIn), " in the run's folder.");
}

function editOf(plant) {
  const [{ rows, cut }] = plant.edit.files;
  return element(
    "div",
    { class: "edit" },
    colourKey({ removed: "- the clean twin", added: "+ with the bug" }),
    codeRows(rows),
    cutRemark(cut, "line", `batches/${plant.batch}/`),
    plant.accepted && remark(RUN.words[plant.accepted]),
  );
}

// The planted file comes first, and is open.
function changeOf(plant) {
  const wholeIsIn = `changes/${plant.batch}/change.diff`;
  const files = plant.change.files.map(({ path, rows, cut }) => {
    const isPlanted = path === plant.path;
    const code = codeRows(rows, isPlanted ? plant.lines : []);
    const box = element(
      "div",
      { class: "tall", tabindex: 0, role: "group", "aria-label": path },
      code,
    );
    const summary = element("summary", {}, element("code", {}, path));
    return element(
      "details",
      isPlanted ? { open: "" } : {},
      summary,
      box,
      cutRemark(cut, "line", wholeIsIn),
    );
  });
  return element(
    "div",
    { class: "change" },
    element("h4", {}, "The change, as the reviewers saw it"),
    colourKey({
      removed: "- removed",
      added: "+ added",
      pointed: "the bug, which was not marked for them",
    }),
    files,
    cutRemark(plant.change.cut, "file", wholeIsIn),
  );
}

// A long change scrolls within its box, which should open on the bug.
function scrollChangesToTheBug(within) {
  for (const box of all(".change .tall", within)) {
    const row = box.querySelector(".pointed");
    if (row) box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }
}

function codeAround(finding) {
  const rows = [];
  for (
    let line = finding.line - RUN.findings.around;
    line <= finding.line + RUN.findings.around;
    line++
  ) {
    if (line in finding.file.code) rows.push([" ", line, finding.file.code[line]]);
  }
  return rows.length > 0 && codeRows(rows, [finding.line]);
}
