// Asking the federator, once or again and again.

// Built from parts, because `fetch` refuses a URL that inherits the page's credentials.
const BASE = new URL("../system/federation/", location.origin + location.pathname);

/** Makes the federator go by the session, and keeps the browser's own login prompt away. */
const FROM_THE_PAGE = { "X-Federation-Page": location.port || "0" };

/** A hidden tab rests this many times as long. */
const HIDDEN_FACTOR = 5;

/** An answer that is slow to make and to read is fetched this many times as rarely. */
const COST_FACTOR = 10;
const LONGEST_REST_MS = 15_000;

/** The federator, or something in front of it, answered with an error. */
class Refusal extends Error {
  /** @param {number} status @param {string} body */
  constructor(status, body) {
    super(`${status} ${body.trim().slice(0, 300)}`.trim());
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {{method?: string, headers?: Record<string, string>, timeoutMs?: number}} [options]
 * @returns {Promise<string>}
 */
export async function ask(path, { method, headers, timeoutMs = 5000 } = {}) {
  const response = await fetch(new URL(path, BASE), {
    method,
    headers: { ...FROM_THE_PAGE, ...headers },
    cache: "no-store",
    signal: AbortSignal.timeout(timeoutMs),
  });
  const body = await response.text();
  if (response.ok) return body;
  // A proxy's HTML error page would only be noise.
  const isHtml = response.headers.get("content-type")?.includes("html");
  throw new Refusal(response.status, isHtml ? response.statusText : body);
}

/** @param {string} path @param {number} [timeoutMs] */
export async function getJson(path, timeoutMs) {
  return JSON.parse(await ask(path, { timeoutMs }));
}

/** @param {unknown} error @param {number} status */
export const isRefusal = (error, status) => error instanceof Refusal && error.status === status;

/** @param {unknown} error @returns {string} */
export function describe(error) {
  if (error instanceof SyntaxError) return "The federator's answer is not JSON.";
  if (!(error instanceof Refusal)) return "The federator is unreachable.";
  return `The federator's address answered: ${error.message}`;
}

const polling = new AbortController();

/** For good: a login loads the page anew. */
export const stopPolling = () => polling.abort();

/**
 * Repeats `task`, never twice at once.
 *
 * @param {() => Promise<void>} task
 * @param {number} restMs The least time between two runs.
 * @returns {() => void} Cuts the present rest short, or skips the next one.
 */
export function poll(task, restMs) {
  let timer = 0;
  let running = false;
  let again = false;
  /** The last few runs' times. The quickest is the task's cost; a slower one met an outage. */
  let times = [0, 0, 0];

  function rest() {
    const forCost = Math.min(COST_FACTOR * Math.min(...times), LONGEST_REST_MS);
    return Math.max(restMs, forCost) * (document.hidden ? HIDDEN_FACTOR : 1);
  }

  async function run() {
    clearTimeout(timer);
    again = running;
    if (running || polling.signal.aborted) return;
    running = true;
    const started = performance.now();
    try {
      await task();
    } finally {
      running = false;
      times = [...times.slice(1), performance.now() - started];
      timer = setTimeout(run, again ? 0 : rest());
    }
  }

  onReturn(run);
  run();
  return run;
}

/** @param {() => void} listener Runs whenever the tab comes back into view. */
export function onReturn(listener) {
  document.addEventListener("visibilitychange", () => document.hidden || listener());
}
