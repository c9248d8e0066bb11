// The list of functions: searching it, and handing the matches to the grid.

import { recall, remember } from "./address.js";
import { catalogue, fullName, isFailing, isTroubled, onChange } from "./catalogue.js";
import { byId, setText } from "./dom.js";
import { count, counted, named } from "./format.js";
import { Grid } from "./grid.js";
import { COPY_STATES, showLegend } from "./states.js";

/** @import { Entry } from "./catalogue.js" */

const search = /** @type {HTMLInputElement} */ (byId("search"));
const attention = /** @type {HTMLInputElement} */ (byId("attention"));

export const grid = new Grid();

/** A word is part of the name, the namespace, a revision or a backend.
 * Or it is all of a state, or the start of a concern's kind, such as `failing`.
 * @param {Entry} entry @param {string} word */
function matches(entry, word) {
  return (
    fullName(entry).toLowerCase().includes(word) ||
    entry.tags?.some((tag) => tag.toLowerCase().includes(word)) ||
    (entry.canary && "canary".startsWith(word)) ||
    entry.attention?.some(({ kind }) => kind.startsWith(word)) ||
    entry.copies.some(({ backend, state }) => backend.includes(word) || state === word)
  );
}

/** Lower comes first: an exact name, failing calls, no copy that serves, other concerns, the rest.
 * @param {Entry} entry @param {string[]} words */
function rank(entry, words) {
  if (words.includes(entry.name) || words.includes(fullName(entry))) return 0;
  if (isFailing(entry)) return 1;
  if (entry.attention?.[0].severity === "critical") return 2;
  return isTroubled(entry) ? 3 : 4;
}

/** @param {number} shown */
function note(shown) {
  const { entries, doubt, ratesDoubt, unread } = catalogue;
  if (doubt) return `This list is not current. ${doubt}`;
  if (!entries || !unread) return "";
  if (unread.length) {
    const verb = unread.length === 1 ? "has" : "have";
    return `${named(unread, "backend")} ${verb} not been read, so functions may be missing here.`;
  }
  if (ratesDoubt) return `The rates cannot be shown. ${ratesDoubt}`;
  if (shown) return "";
  return entries.length ? "No function matches." : "No functions are deployed.";
}

function show() {
  const all = catalogue.entries ?? [];
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = all.filter(
    (entry) =>
      (!attention.checked || isTroubled(entry)) && words.every((word) => matches(entry, word)),
  );
  found.sort((one, other) => rank(one, words) - rank(other, words));
  grid.setFunctions(found);
  grid.root.classList.toggle("doubted", Boolean(catalogue.doubt));
  const part = found.length < all.length ? `${count(found.length)} of ` : "";
  setText(byId("count"), all.length ? part + counted(all.length, "function") : "");
  const text = note(found.length);
  setText(byId("grid-note"), text);
  byId("grid-note").hidden = !text;
}

function refilter() {
  remember({ search: search.value, attention: attention.checked ? "only" : "" });
  show();
  grid.rewind();
}

function restoreFilter() {
  search.value = recall("search");
  attention.checked = Boolean(recall("attention"));
  show();
}

onChange(show);
restoreFilter();
addEventListener("hashchange", restoreFilter);
for (const input of [search, attention]) input.addEventListener("input", refilter);

byId("troubled").addEventListener("click", () => {
  [search.value, attention.checked] = ["", true];
  refilter();
  search.scrollIntoView({ block: "start" });
});

search.addEventListener("keydown", (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  grid.root.focus();
  if (event.key === "Enter") grid.open();
});

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement && event.target !== attention;
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.focus();
  search.select();
});

showLegend(byId("legend"), COPY_STATES);
