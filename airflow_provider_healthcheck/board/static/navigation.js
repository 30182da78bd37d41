// Filters, and links: within the board, and from it to a page of Airflow's own.
//
// A frame's own steps in the browser's history die with the frame, and Back then does nothing. So inside Airflow each
// step is one of Airflow's page, and the frame only ever replaces what it shows.
const airflow = window.parent;
const framed = airflow !== window;

const root = new URL(airflow.document.baseURI).pathname;
const feeds = `${root}plugin/healthcheck`;
const home = `${root}healthcheck/`;

// Under Feeds, the end of Airflow's address names our page. Elsewhere, as in a DAG's tab, the step holds it.
const underFeeds = () => `${airflow.location.pathname}/`.startsWith(`${feeds}/`);

// Airflow 3.3 leaves the frame at its first page, whatever its own address says.
function wantedPage() {
  if (!underFeeds()) return airflow.history.state?.board;
  const { origin, pathname, search, hash } = airflow.location;
  const path = pathname.slice(feeds.length);
  return origin + (path.startsWith(home) ? path + search + hash : home);
}

export function go(address) {
  if (!framed) return location.assign(address);
  const to = new URL(address, location.href);
  if (to.href === location.href) return location.reload();
  if (underFeeds()) {
    airflow.history.pushState({}, "", feeds + to.pathname + to.search + to.hash);
  } else {
    airflow.history.replaceState({ ...airflow.history.state, board: location.href }, "");
    airflow.history.pushState({ board: to.href }, "");
  }
  location.replace(to);
}

// Otherwise a reload would act on the query again.
export function dropQuery() {
  history.replaceState(null, "", location.pathname);
  if (underFeeds()) airflow.history.replaceState(airflow.history.state, "", feeds + location.pathname);
  else if (framed) airflow.history.replaceState({ ...airflow.history.state, board: location.href }, "");
}

function followHistory() {
  const board = wantedPage();
  if (board && board !== location.href) location.replace(board);
}

if (framed) {
  airflow.addEventListener("popstate", followHistory);
  addEventListener("pagehide", () => airflow.removeEventListener("popstate", followHistory));
  // A link in an alert, or coming back from another page of Airflow's, makes a new frame, at its first page.
  if (!frameElement.dataset.followed) followHistory();
  frameElement.dataset.followed = "yes";
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([download], [target])");
  if (!link || !framed || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.origin !== location.origin) return;
  event.preventDefault();
  if (!link.matches("[data-airflow]")) return go(link.href);
  // Airflow's frame forbids target="_top", and a plain link would load Airflow inside itself.
  airflow.history.pushState({}, "", link.href);
  airflow.dispatchEvent(new PopStateEvent("popstate"));
});

// Airflow 3.3's frame may not download, so Airflow's own page does.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[download]");
  if (!link || !framed || event.defaultPrevented || frameElement.sandbox.contains("allow-downloads")) return;
  event.preventDefault();
  Object.assign(airflow.document.createElement("a"), { href: link.href, download: link.download }).click();
});

// Nor may the frame open a tab, on any version.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[target=_blank]");
  if (!link || !framed || event.defaultPrevented) return;
  event.preventDefault();
  airflow.open(link.href, "_blank", "noopener,noreferrer");
});

// Under a DAG's own tabs, a second row of them is one too many.
document.documentElement.toggleAttribute("data-in-tab", /\/plugin\/health$/.test(airflow.location.pathname));

// A date being typed changes at every digit, so typed fields wait for Enter or the button.
let typing = false;
document.addEventListener("keydown", () => (typing = true));
document.addEventListener("pointerdown", () => (typing = false));
document.addEventListener("change", ({ target }) => {
  if (!typing && target.matches("form.filters :is(select, [type=date])")) target.form.requestSubmit();
});

document.addEventListener("input", ({ target }) => {
  const { since, until } = target.closest("form.filters")?.elements ?? {};
  until?.setCustomValidity(since.value && until.value && since.value >= until.value ? "Before must be later than From." : "");
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("form.filters")) return;
  event.preventDefault();
  const address = new URL(event.target.action);
  address.search = new URLSearchParams([...new FormData(event.target)].filter(([, value]) => value !== ""));
  go(address);
});

// After Back, a browser puts into the boxes what was last chosen there, which is the filter of the page that came next.
for (const form of document.querySelectorAll("form.filters")) {
  form.autocomplete = "off";
  addEventListener("pageshow", ({ persisted }) => persisted && form.reset());
}
