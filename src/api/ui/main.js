// The status page. This module polls the status; `functions.js` and `detail.js` poll for themselves.

import { describe, getJson, poll } from "./api.js";
import { showBackends } from "./backends.js";
import "./detail.js";
import { followStatus } from "./functions.js";
import { showOutage, showOverview } from "./overview.js";
import "./theme.js";
import { Traffic } from "./traffic.js";

const PERIOD_MS = 1000;

const traffic = new Traffic();

/** @type {?Date} */
let lastAnswer = null;

async function refresh() {
  /** @type {import("./report.js").Status} */
  let status;
  try {
    status = await getJson("status");
  } catch (error) {
    showOutage(describe(error), lastAnswer);
    return;
  }
  lastAnswer = new Date();
  const now = lastAnswer.getTime();
  traffic.record(status, now);
  showOutage(null, lastAnswer);
  showOverview(status, traffic);
  showBackends(status.backends, traffic, now);
  followStatus(status);
}

poll(refresh, (tookMs) => Math.max(PERIOD_MS - tookMs, PERIOD_MS / 2));
