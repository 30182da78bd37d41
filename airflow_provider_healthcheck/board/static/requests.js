// Asking the board's server. Neither function throws: with no usable answer, `ok` is false or the page is null.
const GIVE_UP_MS = 20_000;

export async function post(url, body) {
  const isFile = body instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json", "X-Requested-With": "healthcheck" };
  const response = await fetch(url, { method: "POST", headers, body: isFile ? body : JSON.stringify(body) }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  return { ok: Boolean(reply && response.ok), status: response?.status, reply };
}

// A proxy may answer with a sign-in page of its own, so only a page that matches every selector counts.
export async function getPage(url, ...selectors) {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(GIVE_UP_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return response.ok && selectors.every((selector) => page.querySelector(selector)) ? page : null;
  } catch {
    return null;
  }
}

export function explain(reply, ifNoAnswer) {
  const detail = reply?.detail ?? ifNoAnswer;
  return Array.isArray(detail) ? detail.map(({ key, message, msg }) => msg ?? `${key}: ${message}`).join(" ") : detail;
}
