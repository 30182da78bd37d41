// Filling in the format and the columns from a sample file, which the server reads and does not keep.
import { explain, post } from "./requests.js";
import { API, form, get, set } from "./wizard-draft.js";
import { button, element, redraw } from "./wizard-fields.js";

const LIMIT = `${form.largestSample / 1e6} MB`;
const FILLED = ["structure", "schema"];
const snapshot = () => JSON.stringify(FILLED.map(get));
let outcome = {};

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

async function read(file) {
  if (!file) return;
  const fail = (why) => show({ tone: "bad", lines: [`${file.name} filled in nothing. ${why}`] });
  if (file.size > form.largestSample) return fail(`It is over ${LIMIT}. Use a smaller delivery, or the first rows of one.`);
  show({ tone: "plain", lines: [`Reading ${file.name}…`] });
  const query = new URLSearchParams({ name: file.name, structure: JSON.stringify(get("structure") ?? {}) });
  const { ok, reply } = await post(`${API}/sample?${query}`, file);
  if (!ok) return fail(explain(reply, "Airflow gave no usable answer. A proxy in front of it may refuse a file of this size."));
  const before = FILLED.map((key) => structuredClone(get(key)));
  const declared = new Map((get("schema.columns") ?? []).map((column) => [column.key, column]));
  if (reply.format) set("structure.format", reply.format);
  const keys = Object.keys(reply.structure);
  for (const key of keys) set(`structure.${key}`, reply.structure[key]);
  // What a person has said of a column stands.
  if (reply.columns.length) set("schema.columns", reply.columns.map((column) => (declared.get(column.key)?.type ? declared.get(column.key) : { ...column, ...declared.get(column.key) })));
  const filled = `${reply.format ? `the format, ${reply.format}, and ` : ""}${reply.columns.length} column${reply.columns.length === 1 ? "" : "s"}`;
  const also = keys.length ? [`To read it, these settings of the structure were filled in too: ${keys.join(", ").replaceAll("_", " ")}.`] : [];
  show({ tone: "plain", before, after: snapshot(), lines: [`${file.name} filled in ${filled}. The types come from this one file, so check them.`, ...also, ...reply.doubts] });
}

function undo() {
  const { before } = outcome;
  FILLED.forEach((key, position) => set(key, before[position]));
  show({});
  document.getElementById("sample").focus();
}

export function sampleFile() {
  const chooser = element("input", { type: "file", id: "sample", onchange: ({ target }) => read(target.files[0]) });
  const purpose = `Drop one here to fill in the format and the columns. It may have up to ${LIMIT}, and none of it is stored.`;
  const said = outcome.lines && element("div", { class: `note tone-${outcome.tone} stack tight` }, outcome.lines.map((line) => element("p", {}, line)), outcome.before && element("div", { class: "row" }, button("Undo", undo, "undo-sample")));
  const drop = { ondragover: (event) => event.preventDefault(), ondrop: (event) => (event.preventDefault(), read(event.dataTransfer.files[0])) };
  const title = element("div", {}, element("h3", {}, element("label", { for: "sample" }, "Sample file")), element("p", { class: "hint" }, purpose));
  return element("section", { class: "control sample stack tight", ...drop }, title, chooser, element("div", { id: "sample-outcome", role: "status" }, said));
}
