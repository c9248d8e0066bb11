// One row of the grid: a function's name, its rates, and its copies.

import { fullName, isFailing } from "./catalogue.js";
import { element, withAttributes } from "./dom.js";
import { callRate, counted, errorShare } from "./format.js";
import { badge, badness, toneOf } from "./states.js";

/** @import { Entry } from "./catalogue.js" */
/** @import { Child } from "./dom.js" */
/** @import { Copy } from "./report.js" */

/** @param {string} selector @param {Child[]} children */
const cell = (selector, ...children) =>
  withAttributes(element(selector, ...children), { role: "gridcell" });

/** @param {Copy | undefined} copy */
function copyCell(copy) {
  if (!copy) return cell("div.copy.absent");
  const { backend, state, available, replicas } = copy;
  const ratio = replicas > 0 && element("span.replicas", `${available}/${replicas}`);
  const title = `${backend}: ${state}, ${available} of ${counted(replicas, "replica")} available`;
  return withAttributes(cell("div.copy", badge(state), ratio), { title });
}

/** For a screen without room for a column each: the worst state, and where it holds.
 * @param {Copy[]} copies @param {Map<string, string>} labels */
function summaryCell(copies, labels) {
  const [worst] = copies.toSorted((a, b) => badness(b.state) - badness(a.state));
  if (!worst) return cell("div.summary");
  const alike = copies.filter(({ state }) => state === worst.state).length;
  const where = alike > 1 ? `${alike} of ${copies.length}` : labels.get(worst.backend);
  return cell("div.summary", badge(worst.state), element("span.quiet", where));
}

/** @param {Entry} entry */
function heading(entry) {
  const { name, namespace, revisions, canary, attention = [] } = entry;
  const [worst] = attention;
  const parts = [
    element("span.name", element("strong", name), element("span.quiet", `.${namespace}`)),
    revisions > 0 && element("span.tag", canary ? "canary" : `${revisions} rev`),
    worst && element(`span.concern.${toneOf(worst.severity)}`, worst.text),
  ];
  const title = [fullName(entry), ...attention.map(({ text }) => text)].join("\n");
  return withAttributes(element("div", ...parts), { role: "rowheader", title });
}

/**
 * @param {Entry} entry
 * @param {Map<string, string>} labels Each backend's short name, in the order of the columns.
 * @param {boolean} isSummed
 */
export function cellsOf(entry, labels, isSummed) {
  const { copies, rate } = entry;
  const copyOn = (/** @type {string} */ name) => copies.find(({ backend }) => backend === name);
  return [
    heading(entry),
    cell("div.rate", callRate(rate)),
    cell(isFailing(entry) ? "div.errors.bad" : "div.errors", errorShare(rate)),
    ...(isSummed ? [summaryCell(copies, labels)] : [...labels.keys()].map(copyOn).map(copyCell)),
  ];
}
