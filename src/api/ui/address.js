// The search and the selected function live in the URL's fragment: a link or a reload keeps them.

import { element, withAttributes } from "./dom.js";

/** @import { FunctionId } from "./report.js" */

const fields = () => new URLSearchParams(location.hash.slice(1));

/** @param {Record<string, string>} changes An empty value takes its key out. */
function fragment(changes) {
  const all = Object.entries({ ...Object.fromEntries(fields()), ...changes });
  // An empty fragment would scroll to the top.
  return `#${new URLSearchParams(all.filter(([, value]) => value)).toString() || "/"}`;
}

/** @param {string} key */
export const recall = (key) => fields().get(key) ?? "";

/** Adds no step to the history. @param {Record<string, string>} changes */
export const remember = (changes) => history.replaceState(null, "", fragment(changes));

/** Leaves no name in the address for the next user. */
export const forgetAll = () => history.replaceState(null, "", "#/");

/** A function's name, which opens its panel. @param {FunctionId} id */
export function linkTo({ name, namespace }) {
  const href = `#${new URLSearchParams({ function: name, namespace })}`;
  return withAttributes(element("a", name), { href });
}

/** @returns {?FunctionId} */
export function selected() {
  const [name, namespace] = [recall("function"), recall("namespace")];
  return name && namespace ? { name, namespace } : null;
}

/** @param {?FunctionId} id */
export function select(id) {
  location.hash = fragment({ function: id?.name ?? "", namespace: id?.namespace ?? "" });
}

/** @param {?FunctionId | undefined} one @param {?FunctionId | undefined} other */
export function same(one, other) {
  return Boolean(one && other && one.name === other.name && one.namespace === other.namespace);
}
