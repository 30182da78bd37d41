// One declared check. Its kind is not a setting of its own: it shows in which keys the check has.
import { form, get, set, state } from "./wizard-draft.js";
import { element, field, grid, problemFor, redraw } from "./wizard-fields.js";
import { stageNames } from "./wizard-stages.js";

const KINDS = {
  expect: ["Each row meets a condition", { expect: null }],
  unique: ["No two rows share a key", { unique: [] }],
  table: ["Each key is in a table", { references: { whole_table: true } }],
  files: ["Each key is in a file", { references: { path: "" } }],
  measure: ["A measure is within bounds", { measure: null }],
};
export const SEVERITY = new Map([["fail", "Fail the run"], ["warn", "Only warn"]]);

function kindOf(check) {
  const { references: place } = check;
  if (place) return place.whole_table || place.date_column || place.where ? "table" : "files";
  return ["sql", "unique", "measure"].find((key) => key in check) ?? "expect";
}

function kindField(prefix, kind) {
  const onchange = ({ target }) => {
    const { name, stage, severity, ...rule } = get(prefix);
    state.parked[`${prefix}.${kind}`] = rule;
    set(prefix, structuredClone({ name, stage, severity, ...(state.parked[`${prefix}.${target.value}`] ?? KINDS[target.value][1]) }));
    redraw();
  };
  const options = Object.entries(KINDS).map(([value, [text]]) => element("option", { value, selected: value === kind }, text));
  const id = `kind-${prefix}`;
  return element("div", { class: "field" }, element("label", { for: id }, "Rule"), element("select", { id, onchange, disabled: !form.editable }, options));
}

export function check(prefix) {
  const kind = kindOf(get(prefix));
  const own = (key, options) => field("Check", `${prefix}.${key}`, options);
  const place = (model, key, options) => field(model, `${prefix}.references.${key}`, options);
  // An emptied field keeps its key, or the check would turn into another kind.
  const keepingKind = (key, value) => set(key, value ?? KINDS[kind][1][kind]);
  const paired = (key, pairs) => set(key, pairs && Object.fromEntries(Object.entries(pairs).map(([ours, theirs]) => [ours, theirs || ours])));
  const columns = () => own("columns", { label: "Key columns", example: "member_id=id", change: paired, hint: "Each column, with its name there if that differs." });
  const rule = {
    expect: () => [own("expect", { label: "Condition", example: "paid_on >= service_date", whole: true })],
    unique: () => [own("unique", { label: "Key columns", example: "claim_id, line", change: keepingKind })],
    table: () => [columns(), place("Table", "name", { label: "Table", example: "dim.members", hint: "Its name, with any schema." }), place("Table", "conn_id")],
    files: () => [columns(), place("Files", "path"), place("Files", "conn_id")],
    measure: () => [own("measure", { example: "avg(amount)", change: keepingKind }), own("min"), own("max")],
    sql: () => [own("sql", { label: "Query", whole: true })], // Only a feed that is declared in code has one.
  }[kind]();
  return [
    grid(own("name", { label: "Check name", example: "paid_after_service" }), kind !== "sql" && kindField(prefix, kind), own("stage", { choices: stageNames() })),
    grid(rule),
    grid(kind !== "measure" && own("max_bad", { example: "2%" }), own("severity", { label: "If it does not hold", wording: SEVERITY })),
    problemFor(prefix),
  ];
}
