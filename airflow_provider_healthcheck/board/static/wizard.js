// Moving between the steps, showing each problem beside its field, and publishing.
import { rememberFocus, replaceContent } from "./focus.js";
import { dropQuery, go } from "./navigation.js";
import { explain, post } from "./requests.js";
import { API, forget, form, isEdited, replaceDraft, state } from "./wizard-draft.js";
import { button, element, redraw } from "./wizard-fields.js";
import { STEPS } from "./wizard-steps.js";

const TYPING_PAUSE_MS = 250;
const NO_ANSWER = "Airflow gave no usable answer. Nothing that you typed is lost: try again.";
const byId = (id) => document.getElementById(id);

let current = 0;
let problems = [];
let review = {};
let latestCheck;
let whyUnchecked;
let timer;
// A message that came in the middle of a click would move the button from under it.
let pressed, release;
// A field is not called wrong before the person has been to it, or has tried to leave its step.
const visited = new Set(["schedule"]);
const stepOf = ({ key }) => Math.max(0, STEPS.findIndex((step) => step.keys.includes(key.split(".")[0])));
const isShown = (problem) => visited.has(problem.key) || visited.has(stepOf(problem));

function draw() {
  const { title, purpose, draw: drawStep } = STEPS[current];
  const refocus = rememberFocus();
  const heading = element("header", {}, element("h2", { tabindex: -1 }, title), element("p", { class: "muted" }, purpose));
  const unfolded = [...byId("step").querySelectorAll("details[open]")].map(({ id }) => id);
  byId("step").replaceChildren(...element("div", {}, heading, drawStep()).childNodes);
  for (const id of unfolded) byId(id)?.setAttribute("open", "");
  byId("back").hidden = current === 0;
  byId("next").hidden = current === STEPS.length - 1;
  byId("publish").hidden = !form.editable || !(form.basedOn || byId("next").hidden);
  byId("next").classList.toggle("primary", byId("publish").hidden);
  refocus();
  showProblems();
}

function goTo(step) {
  current = step;
  draw();
  (byId("step").querySelector("[aria-invalid=true]") ?? byId("step").querySelector("h2")).focus();
}

function showProblems() {
  for (const place of byId("step").querySelectorAll("[data-problem], [data-caution]")) place.textContent = "";
  for (const input of byId("step").querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
  const shown = problems.filter(isShown);
  const here = shown.filter((problem) => stepOf(problem) === current);
  for (const problem of here.filter(placeOf)) showProblem(problem);
  const unplaced = here.filter((problem) => !placeOf(problem)).map(({ key, message }) => (key ? `${key}: ${message}` : message));
  say("unplaced", [whyUnchecked, ...unplaced].filter(Boolean).map((text) => element("p", {}, text)));
  for (const { key, message } of review.cautions ?? []) if (!byId(`problem-${key}`)?.textContent) byId(`caution-${key}`)?.append(message);
  byId("local-time")?.replaceChildren(review.local_time ?? "");
  STEPS.forEach((_, step) => {
    const tab = byId(`go-${step}`);
    const count = shown.filter((problem) => stepOf(problem) === step).length;
    tab.lastChild.textContent = `${count} to fix`;
    tab.lastChild.hidden = !count;
    tab.ariaCurrent = step === current ? "step" : null;
  });
}

// A problem goes under its field or, if that has none, under the nearest group that holds it.
function placeOf({ key }) {
  const parts = key.split(".");
  return parts.map((_, cut) => byId(`problem-${parts.slice(0, parts.length - cut).join(".")}`)).find(Boolean);
}

function showProblem({ key, message }) {
  const place = placeOf({ key });
  place.append(`${withLabels(message, key.split(".").slice(0, -1))} `);
  place.closest("details")?.setAttribute("open", "");
  byId(`field-${place.dataset.problem}`)?.setAttribute("aria-invalid", "true");
}

// A message names other settings by their keys, and the form knows them by their labels.
function withLabels(message, holder) {
  return message.replace(/'(\w+)'|\b([a-z]+_[a-z_]+)\b/g, (text, quoted, bare) => {
    const label = holder.length > 0 && byId(`field-${[...holder, quoted ?? bare].join(".")}`)?.labels[0].textContent;
    return label ? `“${label}”` : text;
  });
}

function refuse(...content) {
  say("refusal", content);
}

function say(id, content) {
  const fresh = element("div", { class: "stack tight" }, content);
  // A screen reader would read an alert out again each time that it is drawn.
  if (!fresh.isEqualNode(byId(id).firstChild) || fresh.querySelector("button")) replaceContent(byId(id), fresh);
  byId(id).hidden = !content.length;
}

const row = (...children) => element("div", { class: "row" }, children);
const valueOf = (text) => element("strong", {}, text ?? "not set");
const changeList = (changes) => element("ul", {}, changes.map(({ key, before, after }) => element("li", {}, element("code", {}, key), `: ${before ?? "not set"} → `, valueOf(after))));

// A draft must never pass for the published feed.
function showUnpublished(changes = []) {
  if (!isEdited()) return ["unpublished", "discarding"].forEach((id) => say(id, []));
  const newer = state.basedOn < form.basedOn && ` It began from version ${state.basedOn}, and version ${form.basedOn} has been published since.`;
  const title = element("p", {}, element("strong", {}, "This is a draft, and it is not published."), newer, state.note && ` Its note is “${state.note}”`);
  say("unpublished", [element("div", { class: "row apart" }, title, button("Discard my changes", offerToDiscard, "discard")), changes.length > 0 && changeList(changes)]);
}

function offerToDiscard() {
  const keep = () => (say("discarding", []), byId("discard")?.focus());
  say("discarding", ["Your draft would be lost, and this cannot be undone.", row(button("Discard the draft", discard), button("Keep editing", keep, "keep-editing"))]);
  byId("keep-editing").focus();
}

function discard() {
  forget();
  location.reload();
}

function showPreview({ description, cron, slots, past_slots: past, past_count: pastCount }) {
  // While the arrival has a mistake in it, the reply has only the default due times.
  const isDueKnown = !problems.some(({ key }) => key.startsWith("arrival"));
  const line = ({ slot, due, source }) =>
    element("li", {}, element("strong", {}, slot), isDueKnown && element("span", { class: "muted" }, `Due ${due}`), source && element("code", { class: "muted" }, source));
  const understood = [element("p", {}, element("strong", {}, description), " ", cron && element("code", { class: "muted nowrap" }, cron)), element("ol", {}, slots.map(line))];
  if (!slots.length) understood[1] = element("p", { class: "muted" }, "It has no slots to come: it is switched off, or its dates have passed.");
  if (pastCount) {
    const others = pastCount > 1 ? " The others get no run, and go Missing unless you run them." : "";
    const made = `The first day has passed, so publishing makes ${pastCount} past ${pastCount > 1 ? "slots. The latest" : "slot. It"} is checked at once.${others}`;
    const list = element("details", { open: pastCount <= slots.length }, element("summary", {}, past.length < pastCount ? `The latest ${past.length}` : "Past slots"), element("ol", {}, past.map(line)));
    understood.splice(1, 0, element("div", { class: "note tone-warn" }, made, list));
  }
  byId("preview").replaceChildren(...(description ? understood : [element("p", { class: "muted" }, "They show once the schedule and the time zone are understood.")]));
}

// Says whether the draft could be checked. A check that is overtaken answers as the one that overtook it.
function check() {
  clearTimeout(timer);
  const thisCheck = post(`${API}/check`, { feed: state.draft, based_on: state.basedOn }).then(async ({ ok, reply }) => {
    await pressed;
    if (thisCheck !== latestCheck) return latestCheck;
    whyUnchecked = !ok && explain(reply, NO_ANSWER);
    if (ok) {
      [review, problems] = [reply, reply.problems];
      showPreview(reply);
      showUnpublished(reply.changes);
    }
    showProblems();
    return ok;
  });
  return (latestCheck = thisCheck);
}

function checkSoon() {
  clearTimeout(timer);
  timer = setTimeout(check, TYPING_PAUSE_MS);
}

async function next() {
  refuse();
  const from = current;
  visited.add(from);
  if (form.editable && !(await check())) return;
  if (current !== from) return;
  goTo(problems.some((problem) => stepOf(problem) === current) ? current : Math.min(current + 1, STEPS.length - 1));
}

async function publish() {
  refuse();
  byId("publish").disabled = true;
  const { ok, status, reply } = await post(`${API}/feeds`, { feed: state.draft, based_on: state.basedOn, note: state.note });
  byId("publish").disabled = false;
  if (ok && reply.version === form.basedOn) return refuse("Nothing has changed, so no new version was made.");
  if (ok) return open(reply.feed);
  if (status === 409 && form.basedOn) return offerToMerge();
  if (!reply?.detail?.[0]?.key) return refuse(explain(reply, NO_ANSWER));
  problems = reply.detail;
  STEPS.forEach((_, step) => visited.add(step));
  goTo(Math.min(...problems.map(stepOf)));
}

const merge = (keep) => post(`${API}/feeds/${form.draft.name}/merge`, { feed: state.draft, based_on: state.basedOn, keep });

async function offerToMerge() {
  const { ok, reply } = await merge("theirs");
  if (!ok) return refuse(explain(reply, NO_ANSWER));
  const { versions, conflicts, based_on: seen } = reply;
  const publishKeeping = (keep) => async () => {
    const merged = await merge(keep);
    // Either side may have changed more since the choice was offered.
    if (!merged.ok || merged.reply.based_on !== seen || JSON.stringify(merged.reply.conflicts) !== JSON.stringify(conflicts)) return offerToMerge();
    replaceDraft(merged.reply.feed, { basedOn: seen, note: state.note });
    redraw();
    publish();
  };
  const conflict = ({ key, mine, theirs }) => element("li", {}, element("code", {}, key), ": yours is ", valueOf(mine), ", and theirs is ", valueOf(theirs));
  const choices = conflicts.length ? [button("Publish, keeping mine for these", publishKeeping("mine")), button("Publish, keeping theirs for these", publishKeeping("theirs"))] : [button("Publish with their changes", publishKeeping("theirs"))];
  refuse(
    element("strong", {}, "The feed changed while you were editing, so nothing was published."),
    ...versions.map(({ author, version, changes }) => element("div", {}, `${author} published version ${version}:`, changeList(changes))),
    conflicts.length ? element("div", {}, "You both changed these. Every other change, yours and theirs, is kept.", element("ul", {}, conflicts.map(conflict))) : element("p", {}, "You changed other settings, so both can be kept."),
    row(...choices, button("Discard mine and start from theirs", discard)),
  );
}

// An earlier version only fills in the form, so that its changes and slots are seen before it is published.
function offerToRestore({ version, draft }) {
  dropQuery();
  const restore = () => {
    replaceDraft(draft, { note: `Restored version ${version}.` });
    redraw();
    say("restoring", isEdited() ? [] : [`Version ${version} has the same settings as the published feed.`]);
  };
  if (!isEdited()) return restore();
  say("restoring", [`Restoring version ${version} would replace your draft.`, row(button(`Replace it with version ${version}`, restore), button("Keep my draft", () => say("restoring", [])))]);
}

function open(name) {
  forget();
  go(`${byId("wizard").dataset.pages}/${name}`);
}

byId("steps").append(
  ...STEPS.map(({ title }, step) => element("li", {}, element("button", { type: "button", id: `go-${step}`, onclick: () => goTo(step) }, title, element("span", { class: "count tone-bad nowrap", hidden: true })))),
);
byId("wizard").addEventListener("submit", (event) => (event.preventDefault(), next()));
byId("back").addEventListener("click", () => goTo(current - 1));
byId("publish").addEventListener("click", publish);
byId("step").addEventListener("change", ({ target }) => visited.add(target.name));
byId("step").addEventListener("focusout", ({ target }) => {
  if (!target.name) return;
  visited.add(target.name);
  checkSoon();
});
document.addEventListener("pointerdown", () => (release?.(), (pressed = new Promise((done) => (release = done)))));
for (const end of ["pointerup", "pointercancel", "contextmenu", "keydown", "change"]) document.addEventListener(end, () => release && setTimeout(release));
document.addEventListener("stage-renamed", refreshStageChoices);
document.addEventListener("draft-reshaped", draw);
document.addEventListener("draft-changed", () => {
  if (byId("unpublished").hidden) showUnpublished();
  checkSoon();
});

// Only the lists that name stages are swapped, so that the name which is being typed keeps its caret.
function refreshStageChoices() {
  for (const fresh of element("div", {}, STEPS[current].draw()).querySelectorAll("select")) {
    if (/\.(stage|source|target)$/.test(fresh.name)) byId(fresh.id).replaceChildren(...fresh.children);
  }
}

draw();
showUnpublished();
if (form.restored) offerToRestore(form.restored);
if (form.editable) check();
