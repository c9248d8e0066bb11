// Each function's waiting and failed calls in the federation's queue.

import { linkTo } from "./address.js";
import { byId, element, redraw, setText, table } from "./dom.js";
import { ago, count } from "./format.js";

/** @import { Backlog, Status } from "./report.js" */

/** @param {Status} status */
export function showQueue({ queue, time_ms }) {
  const backlogs = queue?.functions ?? [];
  byId("queue-down").hidden = !queue?.trouble;
  setText(byId("queue-down-cause"), queue?.trouble ?? "");
  byId("queue").hidden = backlogs.length === 0;

  /** @type {(time: ?string) => string} */
  const since = (time) => (time ? ago(time, time_ms) : "");
  const rows = backlogs.map((backlog) => ({
    ...backlog,
    oldest: since(backlog.waiting_since),
    lastFailure: since(backlog.last_failure),
  }));
  /** @param {Backlog & {oldest: string, lastFailure: string}} row */
  const cells = (row) => [
    linkTo({ name: row.function, namespace: row.namespace }),
    row.namespace,
    count(row.waiting),
    element(row.is_late ? "strong" : "span", row.oldest),
    count(row.failed),
    element(row.is_failing ? "strong" : "span", row.lastFailure),
  ];
  const headings = ["Function", "Namespace", "Waiting", "Oldest", "Failed", "Last failure"];
  redraw(byId("queue-table"), rows, () => [table(headings, rows.map(cells))]);
}
