// A [data-action] button opens the dialog of that name, whose form is sent to the REST API as JSON.
import { close as closeCard } from "./cards.js";
import { rememberFocus } from "./focus.js";
import { refresh } from "./refresh.js";
import { explain, post } from "./requests.js";

const HOUR_MS = 3_600_000;
const TOAST_MS = 8_000;
const NO_ANSWER = "Airflow gave no usable answer. Look in the event log to see whether this was saved, then try again.";
const toast = document.getElementById("toast");
let request;
let toastTimer;

function openDialog(button) {
  const { action, url, fields, subject, offers = "" } = button.dataset;
  const dialog = document.getElementById(`dialog-${action}`);
  request = { url, subject, fields: JSON.parse(fields) };
  dialog.querySelector("form").reset();
  dialog.querySelector(".dialog-subject").textContent = subject;
  dialog.querySelector(".dialog-error").textContent = "";
  const review = button.closest("[data-reviewable]")?.querySelector("[data-review]");
  dialog.querySelector(".dialog-review")?.replaceChildren(...(review ? [review.cloneNode(true)] : []));
  for (const option of dialog.querySelectorAll("[data-offer]")) option.hidden = option.dataset.offer !== offers;
  for (const input of dialog.querySelectorAll("[type=datetime-local]")) setHoursAhead(input, 4);
  dialog.querySelector("footer .primary").disabled = false;
  closeCard();
  dialog.addEventListener("close", rememberFocus(), { once: true });
  dialog.showModal();
}

function setHoursAhead(input, hours) {
  const then = new Date(Date.now() + hours * HOUR_MS);
  input.value = new Date(then - then.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function valueOf(input) {
  if ("json" in input.dataset) return JSON.parse(input.value);
  if (input.type === "checkbox") return input.checked;
  return input.type === "datetime-local" ? new Date(input.value).toISOString() : input.value;
}

function announce(message) {
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), TOAST_MS);
}

async function submit(form) {
  const [sent, dialog, button] = [request, form.closest("dialog"), form.querySelector("footer .primary")];
  const typed = [...form.elements].filter((input) => input.name && !input.closest("[data-offer][hidden]")).map((input) => [input.name, valueOf(input)]);
  button.disabled = true;
  const { ok, reply } = await post(sent.url, { ...sent.fields, ...Object.fromEntries(typed) });
  const message = ok ? reply.message : explain(reply, NO_ANSWER);
  if (sent !== request || !dialog.open) {
    // The dialog was closed meanwhile, and may now be open for something else.
    announce(`${sent.subject}: ${message}`);
  } else if (ok) {
    dialog.close();
    announce(message);
  } else {
    form.querySelector(".dialog-error").textContent = message;
    button.disabled = false;
  }
  refresh();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.action) openDialog(button);
  if (button?.dataset.hours) setHoursAhead(button.form.querySelector("[type=datetime-local]"), button.dataset.hours);
  if (button?.matches("dialog [data-close]")) button.closest("dialog").close();
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("dialog.action form")) return;
  event.preventDefault();
  submit(event.target);
});

for (const label of document.querySelectorAll("[data-browser-zone]")) {
  label.textContent = Intl.DateTimeFormat().resolvedOptions().timeZone;
}
