// Rulings as text for rulings.toml.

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
