// Asking the federator, once or again and again.

// Built from parts, because `fetch` refuses a URL that inherits the page's credentials.
const BASE = new URL("../system/federation/", location.origin + location.pathname);

/** The federator, or something in front of it, answered with an error. */
export class Refusal extends Error {
  /** @param {number} status @param {string} body */
  constructor(status, body) {
    super(`${status} ${body.trim().slice(0, 300)}`.trim());
    this.status = status;
  }
}

/** @param {string} path @param {number} [timeoutMs] @returns {Promise<string>} */
export async function getText(path, timeoutMs = 5000) {
  const signal = AbortSignal.timeout(timeoutMs);
  const response = await fetch(new URL(path, BASE), { cache: "no-store", signal });
  const body = await response.text();
  if (response.ok) return body;
  // A proxy's HTML error page would only be noise.
  const isHtml = response.headers.get("content-type")?.includes("html");
  throw new Refusal(response.status, isHtml ? response.statusText : body);
}

/** @param {string} path */
export async function getJson(path) {
  return JSON.parse(await getText(path));
}

/** @param {unknown} error @returns {string} */
export function describe(error) {
  if (error instanceof SyntaxError) return "The federator's answer is not JSON.";
  if (!(error instanceof Refusal)) return "The federator is unreachable.";
  if (error.status === 401) return "The federator no longer accepts this login.";
  return `The federator's address answered: ${error.message}`;
}

/**
 * Repeats `task`, never twice at once, and not while the tab is hidden.
 *
 * @param {() => Promise<void>} task
 * @param {(tookMs: number) => number} pauseMs How long to rest after a run.
 * @returns {() => void} Cuts the present rest short, or skips the next one.
 */
export function poll(task, pauseMs) {
  let timer = 0;
  let running = false;
  let again = false;

  async function run() {
    clearTimeout(timer);
    again = running;
    if (running || document.hidden) return;
    running = true;
    const started = performance.now();
    try {
      await task();
    } finally {
      running = false;
      timer = setTimeout(run, again ? 0 : pauseMs(performance.now() - started));
    }
  }

  document.addEventListener("visibilitychange", run);
  run();
  return run;
}
