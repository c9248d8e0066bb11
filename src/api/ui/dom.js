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

/** Notes what `target` is drawn from, and says whether that has changed.
 * @param {Element} target @param {unknown} data */
function takeChange(target, data) {
  const key = JSON.stringify(data);
  const hasChanged = drawnFrom.get(target) !== key;
  drawnFrom.set(target, key);
  return hasChanged;
}

/**
 * Rebuilds `target` only when `data` has changed, so that polling keeps focus and selection.
 *
 * @param {Element} target @param {unknown} data @param {() => Child[]} build
 */
export function redraw(target, data, build) {
  if (takeChange(target, data)) fill(target, build());
}

/**
 * As `redraw`, but it keeps the row's cells that have not changed.
 *
 * @param {Element} row @param {unknown} data @param {() => Element[]} build
 */
export function redrawCells(row, data, build) {
  if (takeChange(row, data)) showCells(row, build());
}

/**
 * Replaces only the cells that have changed. The others keep their focus and their selection, and
 * a click on one is not lost.
 *
 * @param {Element} row @param {Element[]} cells
 */
function showCells(row, cells) {
  for (const [column, cell] of cells.entries()) {
    const shown = row.children[column];
    if (!shown) row.append(cell);
    else if (!shown.isEqualNode(cell)) shown.replaceWith(cell);
  }
  for (const surplus of [...row.children].slice(cells.length)) surplus.remove();
}

/** Text in which commands stand between backticks. @param {string} text @returns {Child[]} */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? element("code", part) : part));
}

/** @typedef {{key: string, cells: Child[]}} Row */

/**
 * Shows a table in `target`. It keeps the rows and the cells that have not changed.
 *
 * @param {Element} target @param {string[]} headings @param {Row[]} rows
 */
export function showTable(target, headings, rows) {
  const head = () => element("thead", element("tr", ...headings.map((text) => element("th", text))));
  redraw(target, headings, () => [element("table", head(), element("tbody"))]);
  const body = /** @type {HTMLTableSectionElement} */ (target.querySelector("tbody"));
  const wanted = new Set(rows.map(({ key }) => key));
  for (const row of [...body.rows]) {
    if (!wanted.has(row.dataset.key ?? "")) row.remove();
  }
  const existing = new Map([...body.rows].map((row) => [row.dataset.key, row]));
  for (const [position, { key, cells }] of rows.entries()) {
    const row = existing.get(key) ?? withAttributes(element("tr"), { "data-key": key });
    existing.delete(key);
    if (body.rows[position] !== row) body.insertBefore(row, body.rows[position] ?? null);
    const wantedCells = cells.map((content) => element("td", content));
    showCells(row, wantedCells);
  }
  while (body.rows.length > rows.length) body.deleteRow(-1);
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export function definitions(pairs) {
  const given = pairs.filter(([, value]) => value);
  return element(
    "dl.pairs",
    ...given.flatMap(([term, value]) => [element("dt", term), element("dd", value)]),
  );
}
