// Building elements. Strings only ever become text nodes, so markup in them stays text.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id @returns {HTMLElement} */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`index.html has no #${id}`);
  return found;
}

/**
 * @param {string} selector A tag and its classes, such as `span.tag.warn`.
 * @param {Child[]} children Absent ones are left out.
 */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  fill(made, children);
  return made;
}

/**
 * @template {Element} E
 * @param {E} target
 * @param {Record<string, string | number>} attributes
 */
export function withAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, `${value}`);
  return target;
}

/** @param {Element} target @param {Child[]} children */
function fill(target, children) {
  target.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** Leaves equal text alone, which keeps a selection and keeps screen readers quiet.
 * @param {Element} target @param {string} text */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Rebuilds `target` only when `data` has changed, so that polling keeps focus and selection.
 *
 * @param {Element} target @param {unknown} data @param {() => Child[]} build
 */
export function redraw(target, data, build) {
  const key = JSON.stringify(data);
  if (drawnFrom.get(target) === key) return;
  drawnFrom.set(target, key);
  fill(target, build());
}

/** @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  /** @param {string} tag @param {Child[]} cells */
  const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  const body = element("tbody", ...rows.map((cells) => row("td", cells)));
  return element("table", element("thead", row("th", headings)), body);
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function definitions(pairs) {
  const given = pairs.filter(([, value]) => value);
  return element(
    "dl.pairs",
    ...given.flatMap(([term, value]) => [element("dt", term), element("dd", value)]),
  );
}
