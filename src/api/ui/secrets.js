// Each secret's state on each backend. The federator never sends a value.

import { describe, getJson, poll } from "./api.js";
import { byId, element, setText, showTable } from "./dom.js";
import { count } from "./format.js";
import { SECRET_STATES, byState, needsAttention, showLegend } from "./states.js";

/** @import { Secret } from "./report.js" */

const REST_MS = 5000;
const MOST_SHOWN = 200;

const search = /** @type {HTMLInputElement} */ (byId("secret-search"));

/** @type {Secret[]} */
let secrets = [];
let doubt = "";

/** @param {Secret} secret */
const isTroubled = ({ copies }) => copies.some(({ state }) => needsAttention(state));

/** @param {Secret} secret */
function row({ name, namespace, from_file, copies }) {
  const title = [element("strong", name), element("span.quiet", `.${namespace} `)];
  const tag = from_file && element("span.tag", "from a file");
  return { key: `${name}.${namespace}`, cells: [element("span", ...title, tag), byState(copies)] };
}

function show() {
  const word = search.value.trim().toLowerCase();
  const found = secrets.filter(({ name, namespace }) =>
    `${name}.${namespace}`.toLowerCase().includes(word),
  );
  const troubledFirst = [...found.filter(isTroubled), ...found.filter((own) => !isTroubled(own))];
  const shown = troubledFirst.slice(0, MOST_SHOWN);
  const part = found.length > MOST_SHOWN && `The first ${MOST_SHOWN} of ${count(found.length)}.`;
  byId("secrets").hidden = secrets.length === 0;
  setText(byId("secrets-note"), doubt || part || "");
  showTable(byId("secrets-table"), ["Secret", "On each backend"], shown.map(row));
}

async function load() {
  try {
    [secrets, doubt] = [await getJson("secrets?namespace=*"), ""];
  } catch (error) {
    doubt = `This list is not current. ${describe(error)}`;
  }
  show();
  return !doubt;
}

showLegend(byId("secrets-legend"), SECRET_STATES);
search.addEventListener("input", show);
poll(load, REST_MS);
