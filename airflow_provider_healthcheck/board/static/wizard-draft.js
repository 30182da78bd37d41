// The feed being edited. The tab keeps it while the sign-in lasts, so a reload or a failed request loses nothing typed.
export const form = JSON.parse(document.getElementById("wizard").dataset.form);
export const API = document.getElementById("wizard").dataset.api;

const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (form.editable && !form.basedOn && browserZone !== "UTC" && form.zones.includes(browserZone)) form.draft.timezone = browserZone;

const STORAGE_PREFIX = "healthcheck.draft.";
const STORAGE_KEY = `${STORAGE_PREFIX}${form.basedOn ? form.draft.name : ""}`;
const signIn = () => document.getElementById("sign-in").value;
const stored = (key) => JSON.parse(sessionStorage.getItem(key));
for (const key of Object.keys(sessionStorage)) {
  if (key.startsWith(STORAGE_PREFIX) && stored(key).signIn !== signIn()) sessionStorage.removeItem(key);
}

// `parked` holds what was typed for a choice that is now off, so that choosing it again brings that back.
const fresh = (draft) => ({ draft: structuredClone(draft), basedOn: form.basedOn, parked: {}, note: "" });
export const state = (form.editable && stored(STORAGE_KEY)) || fresh(form.draft);

// The page's JSON and a reply's have their keys in different orders.
const sorted = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value);
export const isEdited = () => JSON.stringify(state.draft, sorted) !== JSON.stringify(form.draft, sorted);

export function replaceDraft(draft, more) {
  Object.assign(state, fresh(draft), more);
}

export function get(key) {
  return key.split(".").reduce((value, part) => value?.[part], state.draft);
}

export const hasTableSource = () => typeof get("source") === "object";

const DROPPED_WHEN_EMPTY = ["alerts", "anomalies", "arrival", "structure", "structure.trailer", "structure.header_record"];

export function set(key, value) {
  const parts = key.split(".");
  const last = parts.pop();
  const holder = parts.reduce((within, part) => (within[part] ??= {}), state.draft);
  if (value === undefined) delete holder[last];
  else holder[last] = value;
  if (DROPPED_WHEN_EMPTY.includes(parts.join(".")) && !Object.keys(holder).length) set(parts.join("."), undefined);
  save();
}

function store() {
  if (isEdited()) sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ ...state, signIn: signIn() }));
  else forget();
}

export function save() {
  store();
  document.dispatchEvent(new Event("draft-changed"));
}

// Airflow may renew the token under an open page, and that is no sign-out.
document.addEventListener("refreshed", () => stored(STORAGE_KEY) && store());

export function forget() {
  sessionStorage.removeItem(STORAGE_KEY);
}
