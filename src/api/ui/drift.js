// The table of findings: failing and unserved functions, ejected copies, and drift.

import { linkTo } from "./address.js";
import { byId, element, setText, showTable, withCode } from "./dom.js";
import { count } from "./format.js";

/** @import { Finding, Status } from "./report.js" */

/** @param {Finding} finding */
function row({ function: name, namespace, revision, backend, kind, detail, next_step }) {
  const tag = revision && element("span.tag", revision);
  // That kind is about a secret, which has no panel.
  const subject = kind === "secret-old" ? name : linkTo({ name, namespace });
  const nextStep = next_step && element("p.quiet", ...withCode(next_step));
  const words = element("div", ...withCode(detail), nextStep);
  return {
    key: [name, namespace, revision, backend, kind].join(" "),
    cells: [element("span", subject, " ", tag), namespace, backend, kind, words],
  };
}

/** @param {Status} status */
export function showDrift({ drift, drift_total, ejected, failing, unserved }) {
  const findings = [...failing, ...unserved, ...ejected, ...drift];
  byId("drift").hidden = findings.length === 0;
  const notes = [
    "Failing calls come first, then where the backends differ from what is wanted.",
    drift.length < drift_total && `The first ${count(drift.length)} of ${count(drift_total)}.`,
  ];
  setText(byId("drift-note"), notes.filter(Boolean).join(" "));
  const headings = ["Function", "Namespace", "Backend", "Kind", "Detail"];
  showTable(byId("drift-table"), headings, findings.map(row));
}
