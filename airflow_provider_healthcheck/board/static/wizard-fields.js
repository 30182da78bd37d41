// Form fields made from the feed's JSON Schema, so that every setting has one.
import { form, get, save, set, state } from "./wizard-draft.js";

const LABELS = {
  by: "Due by", within: "Or due within", conn_id: "Connection", decrypt_conn_id: "Connection to decrypt with", min: "Minimum", max: "Maximum", on_drift: "On a change",
  min_files: "Fewest files", max_files: "Most files", min_bytes: "Smallest size", max_bytes: "Largest size",
  min_rows: "Fewest rows", max_rows: "Most rows", max_bad: "Most bad rows", max_quarantined: "Most quarantined rows",
  on_holiday: "On a holiday", header: "Has a header", timezone: "Time zone", key: "Key columns", sums: "Columns to total",
  early: "Warn when running late", on_delay: "Alert when Delayed", include_error: "Include error text", usual_within: "Near the usual count",
};
const EXAMPLES = {
  by: "10:15", within: "1h", grace: "30m", missing_after: "2h", give_up_after: "1d", not_before: "18:00", marker: "_SUCCESS",
  min_bytes: "1KB", max_bytes: "2GB", usual_within: "30%", tolerance: "0.5%", max_quarantined: "10 rows",
  holidays: "US, 2027-12-24", start: "2027-01-04", sum_fields: "amount=3", nulls: "N/A, 00000000", manifest_keys: "claims=rows, pages=null", date_column: "feed_date",
};

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const button = (text, onclick, id) => form.editable && element("button", { type: "button", class: "button compact", id, onclick }, text);
export const problemFor = (key) => element("p", { class: "problem tone-bad", id: `problem-${key}`, "data-problem": key });
export const grid = (...fields) => element("div", { class: "fields" }, ...fields);

export function redraw() {
  save();
  document.dispatchEvent(new Event("draft-reshaped"));
}

const kindsOf = (property) => (property.anyOf ?? [property]).flatMap((kind) => kind.anyOf ?? kind);
const allows = (property, ...types) => kindsOf(property).some((kind) => types.includes(kind.type));
const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
const commaList = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);
const numberOrText = (text) => (String(Number(text)) === text ? Number(text) : text);

function parse(text, name, property) {
  if (name === "delimiter") return text || undefined;
  if (text.trim() === "") return undefined;
  if (property.default != null && allows(property, "null") && /^none$/i.test(text.trim())) return null;
  if (name === "schedule") return text.trim();
  if (name === "holidays") return /^\s*\d|,/.test(text) ? commaList(text) : text.trim();
  if (allows(property, "object")) return Object.fromEntries(commaList(text).map((pair) => pair.split(/\s*=\s*/)).map(([a, b = ""]) => [a, b]));
  if (allows(property, "array")) return commaList(text).map(name === "allowed" ? numberOrText : String);
  return allows(property, "integer", "number") ? numberOrText(text.trim()) : text.trim();
}

function show(value) {
  if (Array.isArray(value)) return value.join(", ");
  return value && typeof value === "object" ? Object.entries(value).map(([a, b]) => `${a}=${b}`).join(", ") : (value ?? "");
}

function input(key, name, property, { choices, suggestions, example = EXAMPLES[name], blank, wording = new Map(), change = set, reshapes, fallback = property.default, value = get(key) }) {
  if (property.type === "boolean") {
    const onchange = ({ target }) => set(key, target.checked === fallback ? undefined : target.checked);
    return [element("input", { type: "checkbox", checked: value ?? fallback, onchange })];
  }
  choices ??= kindsOf(property).find((kind) => kind.enum)?.enum;
  if (choices) {
    const options = [...new Set([...choices, value])].filter((choice) => choice && choice !== fallback);
    const first = element("option", { value: "" }, wording.get(fallback) ?? fallback ?? blank ?? "Not set");
    const rest = options.map((choice) => element("option", { value: choice, selected: choice === value }, wording.get(choice) ?? choice));
    const onchange = ({ target }) => {
      change(key, target.value || undefined);
      if (reshapes) redraw();
    };
    return [element("select", { onchange }, first, rest)];
  }
  const typed = value === null ? "None" : show(value);
  const placeholder = show(fallback) === "" ? form.editable && example && `e.g. ${example}` : show(fallback);
  const oninput = ({ target }) => change(key, parse(target.value, name, property));
  const list = suggestions && element("datalist", { id: `list-${key}` }, suggestions.map((text) => element("option", { value: text })));
  return [element("input", { value: typed, placeholder, list: list?.id, autocomplete: "off", spellcheck: "false", oninput }), list];
}

// The list is filled when it is wanted: there are hundreds of zones, and a field for one in every column.
function showPresentTimes(list) {
  const option = (timeZone) => {
    try {
      const now = new Date().toLocaleString("en-GB", { timeZone, weekday: "short", hour: "2-digit", minute: "2-digit" });
      return element("option", { value: timeZone, label: `${now} in ${timeZone}` });
    } catch {
      return element("option", { value: timeZone }); // It is newer than the browser.
    }
  };
  list.replaceChildren(...form.zones.map(option));
}

// `key` is the path in the draft, and its last part names a property of `model`.
export function field(model, key, options = {}) {
  const name = key.split(".").at(-1);
  const property = form.models[model]?.find(([known]) => known === name)?.[1] ?? {};
  if (name === "timezone") options = { suggestions: [], ...options };
  if (name.endsWith("conn_id")) options = { choices: form.allowlist.connections, blank: "None", ...options };
  const [control, list] = input(key, name, property, options);
  Object.assign(control, { id: `field-${key}`, name: key, disabled: !form.editable });
  control.setAttribute("aria-describedby", `problem-${key} caution-${key} hint-${key}`);
  if (name === "timezone") control.addEventListener("focus", () => showPresentTimes(list));
  const text = options.label ?? LABELS[name] ?? words(name);
  const isTick = control.type === "checkbox";
  const label = element("label", { for: control.id, class: isTick && "option" }, isTick && control, text);
  const hint = options.hint ?? property.description?.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));
  const caution = element("p", { class: "problem tone-warn", id: `caution-${key}`, "data-caution": key });
  const parts = [label, !isTick && control, list, problemFor(key), caution, hint && element("p", { class: "hint", id: `hint-${key}` }, hint)];
  return element("div", { class: options.whole ? "field whole" : "field" }, parts, options.after);
}

// The `main` settings of a model, then all its others folded away.
export function settings(model, prefix, main, { omit = [], extra = [], ...options } = {}) {
  const make = (name) => field(name === "key" && options.key ? null : model, `${prefix}.${name}`, options[name]);
  const others = form.models[model].map(([name]) => name).filter((name) => ![...main, ...omit].includes(name));
  const inUse = others.some((name) => get(`${prefix}.${name}`) !== undefined);
  const more = element("details", { id: `more-${prefix}`, open: inUse }, element("summary", {}, "More settings"), element("div", { class: "stack" }, grid(others.map(make)), extra));
  return [grid(main.map(make)), (others.length || extra.length) && more, problemFor(prefix)];
}

export function entries(key, noun, draw, fresh = () => ({})) {
  const remove = (position) => () => {
    get(key).splice(position, 1);
    // What is parked is known by its entry's position, and would pass to the next entry.
    for (const parked of Object.keys(state.parked)) if (parked.startsWith(`${key}.`)) delete state.parked[parked];
    if (!get(key).length) set(key, undefined);
    redraw();
    document.getElementById(`add-${key}`).focus();
  };
  const add = () => {
    set(key, [...(get(key) ?? []), fresh()]);
    redraw();
    document.querySelector(`[name^="${key}.${get(key).length - 1}."]`).focus();
  };
  const drawn = (get(key) ?? []).map((_, position) =>
    element("div", { class: "entry stack tight", role: "group", "aria-label": `${words(noun)} ${position + 1}` }, draw(`${key}.${position}`), button(`Remove ${noun}`, remove(position))),
  );
  return element("div", { class: "entries stack tight" }, drawn, problemFor(key), button(`Add ${noun}`, add, `add-${key}`));
}
