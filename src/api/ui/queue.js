// Each function's waiting and failed calls in the federation's queue.

import { linkTo } from "./address.js";
import { byId, element, showTable } from "./dom.js";
import { ago, count } from "./format.js";

/** @import { Backlog, Status } from "./report.js" */

/** @param {Status} status */
export function showQueue({ queue, time_ms }) {
  const backlogs = queue?.functions ?? [];
  byId("queue").hidden = backlogs.length === 0;

  /** @type {(time: ?string) => string} */
  const since = (time) => (time ? ago(time, time_ms) : "");
  /** @param {Backlog} backlog */
  const row = (backlog) => ({
    key: `${backlog.function}.${backlog.namespace}`,
    cells: [
      linkTo({ name: backlog.function, namespace: backlog.namespace }),
      backlog.namespace,
      count(backlog.waiting),
      element(backlog.is_late ? "strong" : "span", since(backlog.waiting_since)),
      count(backlog.failed),
      element(backlog.is_failing ? "strong" : "span", since(backlog.last_failure)),
    ],
  });
  const headings = ["Function", "Namespace", "Waiting", "Oldest", "Failed", "Last failure"];
  showTable(byId("queue-table"), headings, backlogs.map(row));
}
