// The wizard's third step: the controls, and the stages that some of them are about.
import { SEVERITY, check } from "./wizard-checks.js";
import { form, get, hasTableSource, set, state } from "./wizard-draft.js";
import { element, entries, field, grid, redraw, settings } from "./wizard-fields.js";
import { sampleFile } from "./wizard-sample.js";
import { renameStage, stageNames, targetOf } from "./wizard-stages.js";

const COLUMN_TYPES = ["string", "int", "float", "decimal(12,2)", "bool", "date", "timestamp"];
const ON_DRIFT = new Map([["accept", "Pass new columns"], ["rescue", "Also keep values of the wrong type"], ["fail", "Fail any change"]]);
const ARRIVAL = { within: { hint: "How long after the slot it is due. If you fill in neither, it is due after an hour." } };
const STAGE = {
  key: { label: "Stage name", example: "bronze", change: renameStage },
  ready_within: { label: "Wait for the load", fallback: form.readyWithin, hint: "How long it may stay Pending with too few rows, before it fails." },
};

function section(title, purpose, body, toggle) {
  const heading = element("div", {}, element("h3", {}, title), element("p", { class: "hint" }, purpose));
  return element("section", { class: "control stack", "aria-label": title }, element("header", {}, heading, toggle), body);
}

// Such a control is on when its key is absent, and off when it is null.
const ON_BY_DEFAULT = { off: null, fresh: () => undefined };

// Switching off parks the settings, so switching on again brings them back.
function toggle(key, name, { off, fresh = () => ({}) } = {}) {
  const on = get(key) !== off;
  const onchange = ({ target }) => {
    if (!target.checked) state.parked[key] = get(key);
    set(key, target.checked ? (state.parked[key] ?? fresh()) : off);
    redraw();
  };
  const box = element("input", { type: "checkbox", role: "switch", id: `switch-${key}`, checked: on, disabled: !form.editable, onchange });
  return [on, element("label", { class: "option nowrap" }, box, name)];
}

function switched(key, title, purpose, draw, options) {
  const [on, control] = toggle(key, `Check ${title.toLowerCase()}`, options);
  return section(title, purpose, on && draw(), control);
}

export function tableFields(prefix, isStage = false) {
  const own = ["name", "conn_id", "date_column"];
  const options = { ...STAGE, omit: ["where", "ready_within", ...(prefix === "source" ? [] : ["whole_table", "updated_column"])], name: { label: "Table", example: "bronze.claims", hint: "Its name, with any schema." } };
  return settings("Table", prefix, isStage ? ["key", ...own, "ready_within"] : own, options);
}

function stage(prefix) {
  if (get(`${prefix}.path`) === undefined) {
    const declaredInCode = ["where", "whole_table"].filter((name) => get(`${prefix}.${name}`));
    return [...tableFields(prefix, true), grid(declaredInCode.map((name) => field("Table", `${prefix}.${name}`)))];
  }
  return settings("Files", prefix, ["key", "path", "conn_id", "ready_within"], { ...STAGE, omit: ["structure"] });
}

function structure() {
  const record = (model, key, title) => grid(form.models[model].map(([name]) => field(model, `structure.${key}.${name}`, { label: `${title}: ${name.replaceAll("_", " ")}` })));
  const records = [record("HeaderRecord", "header_record", "Header record"), record("Trailer", "trailer", "Trailer")];
  const header = { fallback: get("structure.format") !== "fixed" };
  return settings("Structure", "structure", ["format", "min_files", "max_files", "max_bytes"], { omit: ["trailer", "header_record"], extra: records, header, format: { reshapes: true, blank: "From the file’s name", hint: "" } });
}

function schema() {
  const column = (prefix) => settings("Column", prefix, ["key", "type", "required"], { key: { label: "Column name" }, type: { suggestions: COLUMN_TYPES, example: "int" } });
  const baseline = element("p", { class: "hint" }, "If you list no columns, those of the first good delivery become the baseline.");
  return [...settings("Schema", "schema", ["on_drift", "any_order"], { omit: ["columns"], on_drift: { wording: ON_DRIFT, hint: "What to do when a delivery’s columns differ from the baseline." } }), baseline, entries("schema.columns", "column", column)];
}

function errorView() {
  const [on, control] = toggle("error_view", "Set bad rows aside");
  const body = on && settings("ErrorView", "error_view", ["path", "conn_id", "format", "max_bad"], { path: { label: "Folder" } });
  return section("Bad rows", "Without this, one bad row fails the delivery.", body, control);
}

function anomalies() {
  const [on, control] = toggle("anomalies", "Learn what is usual", ON_BY_DEFAULT);
  const severity = { label: "If a delivery is unusual", wording: SEVERITY, hint: "If it fails the run, only a person can make it the new normal." };
  const body = on && settings("Anomalies", "anomalies", ["severity", "ignore"], { severity, ignore: { label: "Columns to ignore", example: "batch_id" } });
  const scans = hasTableSource() ? " For a table, only the row count is learned. If you change a setting here, each slot’s rows are scanned too." : "";
  return section("Unusual deliveries", `Each delivery is compared with the good ones before it, with no rules to write.${scans}`, body, control);
}

function completeness(prefix) {
  return settings("Completeness", prefix, ["stage", "min_rows", "max_rows", "usual_within"], { stage: { choices: stageNames() } });
}

function reconciliation(prefix) {
  const [on, control] = toggle(`${prefix}.quarantine`, "Rejected rows are kept in a table");
  const renamed = { label: "Renamed columns", example: "amt=amount" };
  const within = { label: "Values may be off by", example: "amount=0.01, paid_at=2s" };
  const options = { renamed, within, omit: ["quarantine"], extra: [control, ...(on ? tableFields(`${prefix}.quarantine`) : [])] };
  return settings("Reconciliation", prefix, ["source", "target", "tolerance"], { ...options, source: { choices: stageNames() }, target: { choices: stageNames(), value: targetOf(get(prefix)), fallback: null, hint: "The stage that the rows must reach.", blank: stageNames().length ? "Choose a stage" : "Name a stage above first" } });
}

// A reconciliation needs a stage to end at. With none yet, a blank one is added, and the rule takes its name.
function toStage() {
  if (!get("stages")) set("stages", [{}]);
  return { target: stageNames().at(-1) };
}

export function controlsStep() {
  return [
    form.editable && !hasTableSource() && sampleFile(),
    switched("arrival", "Arrival", "When the delivery is due, in the feed’s time zone.", () => settings("Arrival", "arrival", ["by", "within", "grace", "missing_after"], ARRIVAL), ON_BY_DEFAULT),
    section("Structure", "Files are always checked for being readable and having rows. These settings ask for more.", structure()),
    switched("schema", "Schema", "The columns, and what to do when they change.", schema),
    errorView(),
    section("Stages", "Tables that something else loads with this feed’s rows. Completeness and reconciliation can count them.", entries("stages", "stage", stage)),
    section("Content", "Business rules that the rows of a stage must meet.", entries("checks", "check", check)),
    anomalies(),
    switched("completeness", "Completeness", "How many rows a stage must hold.", () => entries("completeness", "completeness rule", completeness), { fresh: () => [{}] }),
    switched("reconciliation", "Reconciliation", "No rows are lost or doubled between two stages.", () => entries("reconciliation", "reconciliation rule", reconciliation, toStage), { fresh: () => [toStage()] }),
  ];
}
