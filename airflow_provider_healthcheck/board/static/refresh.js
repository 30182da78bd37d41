// Keeps every [data-live] region current. A page that cannot be refreshed stops looking healthy.
import { replaceContent } from "./focus.js";
import { getPage } from "./requests.js";

const EVERY_MS = 10_000;
const regions = [...document.querySelectorAll("[data-live]")];
let asked = 0;
let answered = 0;

export async function refresh() {
  const turn = ++asked;
  const fresh = await getPage(location.href, ...regions.map(({ id }) => `#${id}`));
  // A slow reply from before an action must not undo what a later one has shown.
  if (turn < answered) return;
  answered = turn;
  document.documentElement.toggleAttribute("data-offline", !fresh);
  if (!fresh) return;
  for (const region of regions) swap(region, fresh.getElementById(region.id));
  document.dispatchEvent(new Event("refreshed"));
}

// What the server last sent for each region, so that one that has not changed is left alone.
const drawn = new Map(regions.map((region) => [region.id, region.innerHTML]));

export function swap(region, fresh) {
  if (drawn.get(region.id) === fresh.innerHTML) return;
  drawn.set(region.id, fresh.innerHTML);
  for (const { id, open } of region.querySelectorAll("details")) fresh.ownerDocument.getElementById(id)?.toggleAttribute("open", open);
  replaceContent(region, ...fresh.childNodes);
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, EVERY_MS);
}

setTimeout(keepRefreshing, EVERY_MS);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
