// The rules name stages, so they follow a stage when it is renamed.
import { get, set, state } from "./wizard-draft.js";

export const stageNames = () => (get("stages") ?? []).map((stage) => stage.key).filter(Boolean);
// A published rule leaves its target out if that has the default name.
export const targetOf = (rule) => rule.target ?? stageNames().find((name) => name === "target");
const rules = (key) => get(key) ?? state.parked[key] ?? [];
const isOwnName = (name) => name !== "landing" && stageNames().filter((other) => other === name).length === 1;

// While a name is being typed it may be blank or another stage's, and then only this says which rules were its own.
const mentionsOf = new WeakMap();

function mentions(name) {
  const places = [...[...rules("completeness"), ...rules("checks")].map((rule) => [rule, "stage"]), ...rules("reconciliation").flatMap((rule) => [[rule, "source"], [rule, "target"]])];
  return places.filter(([rule, key]) => (key === "target" ? targetOf(rule) === name : name && rule[key] === name));
}

export function renameStage(key, name) {
  const stage = get(key.replace(/\.key$/, ""));
  if (stage.key ? isOwnName(stage.key) : !mentionsOf.has(stage)) mentionsOf.set(stage, mentions(stage.key));
  stage.key = name;
  if (isOwnName(name)) for (const [rule, part] of mentionsOf.get(stage) ?? []) rule[part] = name;
  set(key, name);
  document.dispatchEvent(new Event("stage-renamed"));
}
