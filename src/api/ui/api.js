// Asking the federator, once or again and again.

// Built from parts, because `fetch` refuses a URL that inherits the page's credentials.
const PAGE = location.origin + location.pathname;
const API = new URL("../system/federation/", PAGE);

/** The federator writes it into the page. It is empty until somebody logs in. */
const SESSION = document.querySelector("meta[name=session]")?.getAttribute("content") ?? "";

/** A hidden tab rests this many times as long. */
const HIDDEN_FACTOR = 5;

/** An answer that is slow to make and to read is fetched this many times as rarely. */
const COST_FACTOR = 10;
const LONGEST_REST_MS = 15_000;

/** The federator answered with an error. The browser hides a proxy's own errors from the page. */
class Refusal extends Error {
  /** @param {number} status @param {string} body */
  constructor(status, body) {
    super(`${status} ${body.trim().slice(0, 300)}`.trim());
    this.status = status;
  }
}

/**
 * @param {URL} url
 * @param {RequestInit} request
 * @param {number} [timeoutMs]
 * @returns {Promise<string>}
 */
async function ask(url, request, timeoutMs = 5000) {
  const signal = AbortSignal.timeout(timeoutMs);
  const response = await fetch(url, { ...request, cache: "no-store", signal });
  const body = await response.text();
  if (response.ok) return body;
  throw new Refusal(response.status, body);
}

/** @param {string} path @param {number} [timeoutMs] */
export function getText(path, timeoutMs) {
  const headers = { "X-Federation-Session": SESSION || "none" };
  return ask(new URL(path, API), { headers }, timeoutMs);
}

/** @param {string} path @param {number} [timeoutMs] */
export async function getJson(path, timeoutMs) {
  return JSON.parse(await getText(path, timeoutMs));
}

/** @param {string} user @param {string} password @returns {Promise<string>} A new session. */
export function logIn(user, password) {
  const body = new URLSearchParams({ user, password });
  return ask(new URL("login", PAGE), { method: "POST", body });
}

/** @param {unknown} error @param {number} status */
export const isRefusal = (error, status) => error instanceof Refusal && error.status === status;

/** Whether the federator itself answers, even if with a refusal. */
export async function isReachable() {
  try {
    await getText("status");
    return true;
  } catch (error) {
    return isRefusal(error, 401) || isRefusal(error, 403);
  }
}

/** @param {unknown} error @returns {string} */
export function describe(error) {
  if (error instanceof SyntaxError) return "The federator's answer is not JSON.";
  if (!(error instanceof Refusal)) return "The federator is unreachable.";
  return `The federator answered: ${error.message}`;
}

const polling = new AbortController();

/** For good: a login loads the page anew. */
export const stopPolling = () => polling.abort();

/**
 * Repeats `task`, never twice at once.
 *
 * @param {() => Promise<boolean>} task Says whether the federator has answered.
 * @param {number} restMs The least time between two runs.
 * @returns {() => void} Cuts the present rest short, or skips the next one.
 */
export function poll(task, restMs) {
  let timer = 0;
  let running = false;
  let again = false;
  /** The times of the last few runs that were answered. The quickest is the task's cost. */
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
      // A run that timed out says nothing of the cost, and must not slow the page down.
      if (await task()) times = [...times.slice(1), performance.now() - started];
    } finally {
      running = false;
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
