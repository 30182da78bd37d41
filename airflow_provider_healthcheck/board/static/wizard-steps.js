// What each of the wizard's four steps shows, and which of the feed's keys belong to it.
import { explain, post } from "./requests.js";
import { controlsStep, tableFields } from "./wizard-controls.js";
import { API, form, get, hasTableSource, save, set, state } from "./wizard-draft.js";
import { button, element, entries, field, grid, redraw } from "./wizard-fields.js";

const PRESETS = ["Every hour", "Every day at 6:00 AM", "Every weekday at 6:30 AM", "Every Monday at 8:00 AM", "The 1st of every month at 6:00 AM"];
const ROUTES = { default: "Fallback channel", arrival: "Arrival", structure: "Structure", schema: "Schema", content: "Content", completeness: "Completeness", reconciliation: "Reconciliation", breaker: "Breaker" };
const HINTS = { content: "Warnings are sent only if you choose a channel here.", remind_after: "The wait before the first reminder, which then doubles up to a day. For no reminders, write none." };

function swapSource() {
  const other = state.parked.source ?? (hasTableSource() ? {} : { source: {} });
  state.parked.source = { source: get("source"), conn_id: get("conn_id") };
  for (const key of ["source", "conn_id"]) set(key, other[key]);
  redraw();
}

function identity() {
  const name = field("Feed", "name", { label: "Feed name", example: "enrollment_daily", hint: "Also the id of its DAG." });
  name.querySelector("input").disabled ||= form.basedOn > 0;
  const isTable = hasTableSource();
  const roots = form.allowlist.roots;
  const hint = `For the date, write {{ ds }} (2027-01-04) or {{ ds_nodash }} (20270104). Write * for a part that varies.${roots.length ? ` It must be under ${roots.join(" or ")}.` : ""}`;
  const files = [
    field("Feed", "source", { whole: true, hint, suggestions: roots, example: `${(roots[0] ?? "s3://landing").replace(/\/$/, "")}/enrollment_{{ ds_nodash }}.csv` }),
    field("Feed", "conn_id", { hint: "Not needed for a local folder." }),
  ];
  const swap = button(isTable ? "Watch files instead" : "Watch a table instead", swapSource, "swap-source");
  return [
    grid(name, field("Feed", "domain", { example: "Claims" }), field("Feed", "source_system", { example: "Acme" })),
    grid(field("Feed", "owner", { example: "Claims data team" }), field("Feed", "runbook", { example: "https://wiki.example.com/claims" })),
    ...(isTable ? tableFields("source") : [grid(files)]),
    element("div", { class: "row" }, swap),
    grid(field("Feed", "timezone", { hint: "All of this feed’s times are in this zone.", after: element("p", { class: "hint", id: "local-time" }) }), field("Feed", "active", { hint: "A feed that is switched off has no slots, and shows as Not Applicable." })),
  ];
}

const ON_HOLIDAY = new Map([["skip", "No slot"], ["next", "The next business day"], ["previous", "The previous business day"]]);

function schedule() {
  const presets = PRESETS.map((text, number) => button(text, () => (set("schedule", text), redraw()), `preset-${number}`));
  return [
    grid(field("Feed", "schedule", { whole: true, hint: "A sentence, such as “every weekday at 6:30 AM” or “3rd business day at 9am”, a cron expression, or dates, such as “2027-03-05, 2027-06-04 at 9am”." })),
    element("div", { class: "row", role: "group", "aria-label": "Presets" }, presets),
    grid(
      field("Feed", "holidays", { hint: "Countries, markets such as NYSE, and dates, separated by commas." }),
      field("Feed", "on_holiday", { blank: "The default", wording: ON_HOLIDAY, hint: "By default the slot is dropped. If the schedule is weekly or rarer, a public holiday moves it to the next business day." }),
      field("Feed", "start", { label: "First day", hint: "By default, the feed begins with its next slot. A schedule such as “every other week” counts from this day." }),
    ),
    element("p", { class: "hint" }, "If this feed needs others, its tasks begin only when their matching slots have passed."),
    entries("wait_for", "dependency", (prefix) => grid(["feed", "stage", "days_before"].map((name) => field("Dependency", `${prefix}.${name}`)))),
  ];
}

function route(name, label) {
  const key = `alerts.${name}`;
  const channelsOf = (path) => [get(path) ?? []].flat();
  const outcome = element("span", { class: "hint", role: "status" });
  const test = button(["Send a test", element("span", { class: "unseen" }, ` to the ${label.toLowerCase()} route`)], async () => {
    const channels = channelsOf(get(key) ? key : "alerts.default");
    outcome.className = "hint";
    outcome.textContent = channels.length ? "Sending…" : "Choose a channel first.";
    if (!channels.length) return;
    const replies = await Promise.all(channels.map(async (channel) => (await post(`${API}/test-alert`, { channel })).reply));
    const failed = replies.some((reply) => !reply?.accepted);
    if (failed) outcome.className = "note tone-bad";
    outcome.replaceChildren(...(failed ? [element("strong", {}, "The test failed. ")] : []), replies.map((reply) => explain(reply, "Airflow gave no usable answer.")).join(" "));
  });
  const [first, ...more] = channelsOf(key);
  const choose = (channels) => (set(key, channels.length > 1 ? channels : channels[0]), redraw());
  const also = (channel) => {
    const onchange = ({ target }) => choose(target.checked ? [first, ...more, channel] : channelsOf(key).filter((other) => other !== channel));
    return element("label", { class: "option" }, element("input", { type: "checkbox", id: `also-${name}-${channel}`, checked: more.includes(channel), disabled: !form.editable, onchange }), `Also ${channel}`);
  };
  const others = first ? [...new Set([...form.allowlist.channels, ...more])].filter((channel) => channel !== first) : [];
  const after = [element("div", { role: "group", "aria-label": `More channels for the ${label.toLowerCase()} route` }, others.map(also)), element("div", { class: "row" }, test, outcome)];
  const change = (_, channel) => choose(channel ? [...new Set([channel, ...more])] : []);
  return field("Alerts", key, { label, value: first, change, after, choices: form.allowlist.channels, blank: name === "default" ? "Nobody" : "The fallback", hint: HINTS[name] ?? "" });
}

function alerts() {
  const others = form.models.Alerts.map(([name]) => name).filter((name) => !(name in ROUTES));
  const oninput = ({ target }) => ((state.note = target.value), save());
  const note = element("label", { class: "field" }, element("span", {}, "Note for this version (optional)"), element("input", { value: state.note, maxlength: 1000, oninput }));
  const none = form.editable && !form.allowlist.channels.length && "No channel is listed yet. An administrator adds connections to [healthcheck] wizard_channels.";
  return [
    none && element("p", { class: "note tone-warn" }, none),
    grid(Object.entries(ROUTES).map(([name, label]) => route(name, label))),
    grid(others.map((name) => field("Alerts", `alerts.${name}`, { hint: HINTS[name] }))),
    form.editable && note,
  ];
}

export const STEPS = [
  { title: "Feed Identity", purpose: "What it is, and where it lands.", draw: identity, keys: ["name", "domain", "source_system", "owner", "runbook", "source", "conn_id", "timezone", "active"] },
  { title: "Schedule", purpose: "When deliveries are expected. Each expected delivery is called a slot.", draw: schedule, keys: ["schedule", "holidays", "on_holiday", "start", "wait_for"] },
  { title: "Controls", purpose: "What must hold for a delivery to be healthy.", draw: controlsStep, keys: ["arrival", "structure", "schema", "error_view", "stages", "checks", "anomalies", "completeness", "reconciliation"] },
  { title: "Alerts", purpose: "Who is told, for each kind of trouble.", draw: alerts, keys: ["alerts"] },
];
