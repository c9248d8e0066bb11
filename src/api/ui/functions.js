// The list of functions: searching it, and handing the matches to the grid.

import { recall, remember } from "./address.js";
import { catalogue, fullName, onChange } from "./catalogue.js";
import { byId, element, setText } from "./dom.js";
import { count, counted, named } from "./format.js";
import { Grid } from "./grid.js";
import { COPY_STATES, badge } from "./states.js";

/** @import { Entry } from "./catalogue.js" */

const search = /** @type {HTMLInputElement} */ (byId("search"));
const attention = /** @type {HTMLInputElement} */ (byId("attention"));

export const grid = new Grid();

/** A word is part of the name, the namespace, a revision or a backend, or all of a state.
 * @param {Entry} entry @param {string} word */
function matches(entry, word) {
  return (
    fullName(entry).toLowerCase().includes(word) ||
    entry.tags?.some((tag) => tag.toLowerCase().includes(word)) ||
    (entry.canary && "canary".startsWith(word)) ||
    entry.copies.some(({ backend, state }) => backend.includes(word) || state === word)
  );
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
  if (ratesDoubt) return `Failing calls cannot be shown here. ${ratesDoubt}`;
  if (shown) return "";
  return entries.length ? "No function matches." : "No functions are deployed.";
}

function show() {
  const all = catalogue.entries ?? [];
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = all.filter(
    (entry) =>
      (!attention.checked || entry.isTroubled) && words.every((word) => matches(entry, word)),
  );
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

for (const [state, { meaning }] of COPY_STATES) {
  byId("legend").append(element("div", element("dt", badge(state)), element("dd", meaning)));
}
