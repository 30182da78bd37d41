// Filling in the format and the columns from a sample file, which the server reads and does not keep.
import { explain, post } from "./requests.js";
import { API, form, get, set } from "./wizard-draft.js";
import { button, element, redraw } from "./wizard-fields.js";

const LIMIT = `${form.largestSample / 1e6} MB`;
const FILLED = ["structure", "schema"];
const snapshot = () => JSON.stringify(FILLED.map(get));
let outcome = {};
let latestFile;

// Once a person has edited what it filled in, Undo would throw their work away too.
document.addEventListener("draft-changed", () => {
  if (!outcome.before || outcome.after === snapshot()) return;
  outcome.before = undefined;
  document.getElementById("undo-sample")?.parentNode.remove();
});

function show(fresh) {
  outcome = fresh;
  redraw();
}

const restore = (before) => FILLED.forEach((key, position) => set(key, structuredClone(before[position])));

async function read(file) {
  if (!file) return;
  latestFile = file;
  const say = (tone, line) => show({ ...outcome, tone, lines: [line], offersUndo: false });
  const fail = (why) => say("bad", `${file.name} filled in nothing. ${why}`);
  if (file.size > form.largestSample) return fail(`It is over ${LIMIT}. Use a smaller delivery, or the first rows of one.`);
  say("plain", `Reading ${file.name}…`);
  // What an earlier sample filled in is only a guess until a person edits it, so this sample replaces it.
  const [structure] = outcome.before ?? FILLED.map(get);
  const query = new URLSearchParams({ name: file.name, structure: JSON.stringify(structure ?? {}) });
  const { ok, reply } = await post(`${API}/sample?${query}`, file);
  if (file !== latestFile) return;
  if (!ok) return fail(explain(reply, "Airflow gave no usable answer. A proxy in front of it may refuse a file of this size."));
  const before = outcome.before ?? structuredClone(FILLED.map(get));
  restore(before);
  const lines = fillIn(file.name, reply);
  show({ tone: "plain", before, after: snapshot(), lines, offersUndo: true });
}

// Returns what to tell the person.
function fillIn(name, { format, structure, columns, doubts }) {
  const declared = new Map((get("schema.columns") ?? []).map((column) => [column.key, column]));
  const keys = Object.keys(structure);
  if (format) set("structure.format", format);
  for (const key of keys) set(`structure.${key}`, structure[key]);
  // A column to which a person has given a type keeps all its settings.
  if (columns.length) set("schema.columns", columns.map((column) => (declared.get(column.key)?.type ? declared.get(column.key) : { ...column, ...declared.get(column.key) })));
  const removed = [...declared.keys()].filter((key) => key && !get("schema.columns").some((column) => column.key === key));
  const filled = `${format ? `the format, ${format}, and ` : ""}${columns.length} column${columns.length === 1 ? "" : "s"}`;
  return [
    `${name} filled in ${filled}. The types come from this one file, so check them.`,
    keys.length && `To read it, these settings of the structure were filled in too: ${keys.join(", ").replaceAll("_", " ")}.`,
    removed.length && `These columns are not in it, and were removed: ${removed.join(", ")}.`,
    ...doubts,
  ].filter(Boolean);
}

function undo() {
  restore(outcome.before);
  show({});
  document.getElementById("sample").focus();
}

export function sampleFile() {
  const chooser = element("input", { type: "file", id: "sample", onchange: ({ target }) => read(target.files[0]) });
  const purpose = `Drop one here to fill in the format and the columns. It may have up to ${LIMIT}, and none of it is stored.`;
  const said = outcome.lines && element("div", { class: `note tone-${outcome.tone} stack tight` }, outcome.lines.map((line) => element("p", {}, line)), outcome.before && outcome.offersUndo && element("div", { class: "row" }, button("Undo", undo, "undo-sample")));
  const drop = { ondragover: (event) => event.preventDefault(), ondrop: (event) => (event.preventDefault(), read(event.dataTransfer.files[0])) };
  const title = element("div", {}, element("h3", {}, element("label", { for: "sample" }, "Sample file")), element("p", { class: "hint" }, purpose));
  return element("section", { class: "control sample stack tight", ...drop }, title, chooser, element("div", { id: "sample-outcome", role: "status" }, said));
}
