// The list of functions: fetching it, searching it, and handing the matches to the grid.

import { describe, getText, poll } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { count, counted } from "./format.js";
import { Grid } from "./grid.js";
import { COPY_STATES, badge, needsAttention } from "./states.js";

/** @import { Listed, Status } from "./report.js" */

const PAUSE_MS = 3000;
const TIMEOUT_MS = 60_000;

/** A list that is slow to make and to read is fetched this many times as rarely. */
const REST_FACTOR = 10;

const search = /** @type {HTMLInputElement} */ (byId("search"));
const attention = /** @type {HTMLInputElement} */ (byId("attention"));
const grid = new Grid();

/** @type {Listed[]} */
let functions = [];
let lastBody = "";
let failure = "";
let lastSummary = "";

/** A word is part of the name or namespace, or all of a copy's backend or state.
 * @param {Listed} listed @param {string} word */
function matches({ name, namespace, copies }, word) {
  return (
    `${name}.${namespace}`.toLowerCase().includes(word) ||
    copies.some(({ backend, state }) => backend === word || state === word)
  );
}

/** @param {Listed} listed */
function troubled({ copies }) {
  return copies.length === 0 || copies.some(({ state }) => needsAttention(state));
}

function show() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = functions.filter(
    (listed) =>
      (!attention.checked || troubled(listed)) && words.every((word) => matches(listed, word)),
  );
  grid.setFunctions(found);
  const part = found.length < functions.length ? `${count(found.length)} of ` : "";
  setText(byId("count"), lastBody && part + counted(functions.length, "function"));
  const empty = functions.length ? "No function matches." : "No functions are deployed.";
  const note = failure || (found.length || !lastBody ? "" : empty);
  setText(byId("grid-note"), note);
  byId("grid-note").hidden = !note;
}

async function load() {
  try {
    const body = await getText("functions", TIMEOUT_MS);
    if (body === lastBody && !failure) return;
    functions = JSON.parse(body);
    [lastBody, failure] = [body, ""];
  } catch (error) {
    failure = `This list is not current. ${describe(error)}`;
  }
  show();
}

const loadNow = poll(load, (tookMs) => Math.max(PAUSE_MS, REST_FACTOR * tookMs));

/** Sets the columns, and fetches the list early if the status says that it has changed.
 * @param {Status} status */
export function followStatus({ backends, config }) {
  grid.setBackends(backends.map(({ name }) => name));
  const summary = `${config.hash} ${backends.map(({ health }) => health)}`;
  if (lastSummary && summary !== lastSummary) loadNow();
  lastSummary = summary;
}

for (const input of [search, attention]) {
  input.addEventListener("input", () => {
    show();
    grid.rewind();
  });
}

search.addEventListener("keydown", (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  grid.root.focus();
  if (event.key === "Enter") grid.open();
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
  search.select();
});

for (const [state, { meaning }] of COPY_STATES) {
  byId("legend").append(element("div", element("dt", badge(state)), element("dd", meaning)));
}
