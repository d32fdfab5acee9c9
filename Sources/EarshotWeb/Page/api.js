// Talks to the program. Every URL is relative to the page, whose path holds the token.

export const UNREACHABLE = "Earshot cannot be reached.";
const RETRY_MS = 3000;
// A stream also breaks for a moment when the page is left or a phone wakes.
const GRACE_MS = 800;

let clockOffset = 0;

/** @returns {number} The time by the server's clock, which a phone's may be far from. */
export function now() {
  return Date.now() + clockOffset;
}

/**
 * @param {string} route
 * @param {Record<string, any>} [query]
 * @returns {Promise<any>}
 */
export function get(route, query = {}) {
  const search = Object.entries(query)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .join("&");
  return request(search ? `${route}?${search}` : route, {});
}

/**
 * @param {string} route
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export function post(route, body = {}) {
  const headers = { "content-type": "application/json" };
  return request(route, { method: "POST", headers, body: JSON.stringify(body) });
}

/**
 * @param {string} route
 * @param {RequestInit} options
 * @returns {Promise<any>} Rejects with an error whose message is fit to show.
 */
async function request(route, options) {
  const response = await fetch(`api/${route}`, options).catch(() => null);
  if (!response) throw new Error(UNREACHABLE);
  const body = await response.json().catch(() => null);
  if (!response.ok || !body) throw refusal(response.status, body);
  return body;
}

/**
 * @param {number} status
 * @param {{message?: string, code?: string} | null} body
 * @returns {Error}
 */
export function refusal(status, body) {
  return Object.assign(new Error(body?.message ?? `Earshot refused that (status ${status}).`), { code: body?.code });
}

/**
 * Follows the server's events, and reconnects until the token is refused.
 * @param {Record<string, (data: any) => void>} handlers By event name.
 * @param {(link: "open" | "lost" | "refused") => void} onLink
 * @returns {() => void} Stops following.
 */
export function follow(handlers, onLink) {
  let source, lossTimer, retryTimer;
  let isStopped = false;

  function connect() {
    source = new EventSource("api/events");
    source.onopen = () => {
      clearTimeout(lossTimer);
      lossTimer = undefined;
      onLink("open");
    };
    source.onerror = recover;
    for (const [name, handle] of Object.entries(handlers)) {
      source.addEventListener(name, (event) => {
        const data = JSON.parse(event.data);
        if (name === "overview") clockOffset = data.now - Date.now();
        handle(data);
      });
    }
  }

  async function recover() {
    lossTimer ??= setTimeout(() => onLink("lost"), GRACE_MS);
    // The browser retries by itself, except after an HTTP error, and it does not say which that was.
    if (source.readyState !== EventSource.CLOSED) return;
    const response = await fetch("api/events").catch(() => null);
    response?.body?.cancel();
    if (isStopped) return;
    if (response?.status === 403) {
      stop();
      onLink("refused");
    } else {
      retryTimer = setTimeout(connect, RETRY_MS);
    }
  }

  function stop() {
    isStopped = true;
    source.close();
    clearTimeout(lossTimer);
    clearTimeout(retryTimer);
  }

  connect();
  return stop;
}
