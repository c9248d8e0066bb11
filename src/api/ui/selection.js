// The selected function lives in the URL's fragment, so that it can be linked to.

/** @import { FunctionId } from "./report.js" */

/** @param {FunctionId} id */
export function linkTo({ name, namespace }) {
  return `#${new URLSearchParams({ function: name, namespace })}`;
}

/** @returns {?FunctionId} */
export function selected() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [name, namespace] = [fields.get("function"), fields.get("namespace")];
  return name && namespace ? { name, namespace } : null;
}

/** @param {?FunctionId} id */
export function select(id) {
  // An empty fragment would scroll to the top.
  location.hash = id ? linkTo(id) : "#/";
}

/** @param {?FunctionId | undefined} one @param {?FunctionId | undefined} other */
export function same(one, other) {
  return Boolean(one && other && one.name === other.name && one.namespace === other.namespace);
}
