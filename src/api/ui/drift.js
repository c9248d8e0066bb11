// The table of drift, ejected copies, and the functions that no copy can serve.

import { linkTo } from "./address.js";
import { byId, element, redraw, setText, table } from "./dom.js";
import { count } from "./format.js";

/** @import { Finding, Status } from "./report.js" */

/** @param {Finding} finding */
function cells({ function: name, namespace, revision, backend, kind, detail }) {
  const tag = revision && element("span.tag", revision);
  // That kind is about a secret, which has no panel.
  const subject = kind === "secret-old" ? name : linkTo({ name, namespace });
  return [element("span", subject, " ", tag), namespace, backend, kind, detail];
}

/** @param {Status} status */
export function showDrift({ drift, drift_total, ejected, unserved }) {
  const findings = [...unserved, ...ejected, ...drift];
  byId("drift").hidden = findings.length === 0;
  const notes = [
    "Where the backends differ from what is wanted.",
    drift.length < drift_total && `The first ${count(drift.length)} of ${count(drift_total)}.`,
  ];
  setText(byId("drift-note"), notes.filter(Boolean).join(" "));
  redraw(byId("drift-table"), findings, () => [
    table(["Function", "Namespace", "Backend", "Kind", "Detail"], findings.map(cells)),
  ]);
}
