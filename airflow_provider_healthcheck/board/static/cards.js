// The card of a [data-card] cell. Hovering previews it; a click, a tap or Enter pins it and moves focus into it.
import { swap } from "./refresh.js";
import { getPage } from "./requests.js";

const HOVER_MS = 200;
const GAP = 8;
const card = document.getElementById("card");
let shown = null; // the address of the card that is open or on its way
let pinned = false;
let timer;

// A refresh replaces the cells, so they are found again by their address.
const anchor = () => document.querySelector(`[data-card="${CSS.escape(shown)}"]`);

async function open(cell, pin) {
  clearTimeout(timer);
  close();
  shown = cell.dataset.card;
  pinned = pin;
  if ((await draw()) && pin) card.focus({ preventScroll: true });
}

async function draw() {
  const address = shown;
  const page = await getPage(address, ".verdict");
  if (shown !== address) return false;
  if (!anchor()) return close();
  swap(card, page?.body ?? document.getElementById("card-unavailable").cloneNode(true));
  card.togglePopover({ force: true, source: anchor() }); // With a source, Tab goes on from the cell.
  place(anchor().getBoundingClientRect());
  anchor().setAttribute("aria-expanded", "true");
  return true;
}

export function close() {
  if (shown === null) return;
  const cell = anchor();
  const hadFocus = card.contains(document.activeElement);
  shown = null;
  pinned = false;
  card.hidePopover();
  cell?.setAttribute("aria-expanded", "false");
  if (hadFocus) cell?.focus();
}

// Below the cell, else above it, else beside it: never on top of it.
function place(cell) {
  const { offsetWidth: width, offsetHeight: height } = card;
  const within = (start, size, room) => Math.max(GAP, Math.min(start, room - size - GAP));
  let left = cell.left;
  let top = cell.bottom + GAP / 2;
  if (top + height + GAP > innerHeight) top = cell.top - height - GAP / 2;
  if (top < GAP) {
    top = within(cell.top, height, innerHeight);
    left = cell.right + width + GAP < innerWidth ? cell.right + GAP / 2 : cell.left - width - GAP / 2;
  }
  card.style.setProperty("--left", `${within(left, width, document.documentElement.clientWidth)}px`);
  card.style.setProperty("--top", `${top}px`);
}

document.addEventListener("pointerover", ({ target, pointerType }) => {
  if (pinned || pointerType !== "mouse") return;
  clearTimeout(timer);
  const cell = target.closest("[data-card]");
  if (card.contains(target) || (cell && cell.dataset.card === shown)) return;
  timer = setTimeout(() => (cell ? open(cell, false) : close()), HOVER_MS);
});

document.addEventListener("click", ({ target }) => {
  const cell = target.closest("[data-card]");
  if (cell && !(pinned && cell.dataset.card === shown)) open(cell, true);
  else if (!card.contains(target) || target.closest("[data-close]")) close();
  else pinned = true;
});

document.addEventListener("refreshed", () => shown && draw());
document.addEventListener("keydown", ({ key }) => key === "Escape" && close());
card.addEventListener("focusout", ({ relatedTarget }) => {
  if (relatedTarget && !card.contains(relatedTarget) && relatedTarget !== anchor()) close();
});
