// The status page. This module polls the status; the catalogue, the panel and the secrets poll too.

import { describe, getJson, isRefusal, onReturn, poll } from "./api.js";
import { showBackends } from "./backends.js";
import { followStatus } from "./catalogue.js";
import "./detail.js";
import { showDrift } from "./drift.js";
import { grid } from "./functions.js";
import { askForLogin } from "./login.js";
import { showOutage, showOverview } from "./overview.js";
import { showQueue } from "./queue.js";
import { showReleases } from "./releases.js";
import "./secrets.js";
import "./theme.js";
import { Traffic } from "./traffic.js";

const REST_MS = 1000;

const traffic = new Traffic();

/** @type {?Date} */
let lastAnswer = null;

/** @param {unknown} error */
function fail(error) {
  // A 403 may be a proxy's, and pass.
  if (isRefusal(error, 401)) {
    return askForLogin(lastAnswer ? "The federator no longer accepts your login." : "");
  }
  traffic.interrupt();
  followStatus(null);
  showOutage(describe(error), lastAnswer);
}

async function refresh() {
  /** @type {import("./report.js").Status} */
  let status;
  try {
    status = await getJson("status");
  } catch (error) {
    fail(error);
    return false;
  }
  lastAnswer = new Date();
  traffic.record(status, lastAnswer.getTime());
  showOverview(status, traffic);
  showBackends(status, traffic, lastAnswer.getTime());
  showReleases(status.releases);
  showQueue(status);
  showDrift(status);
  grid.setBackends(status.backends.map(({ name }) => name));
  followStatus(status);
  return true;
}

// A hidden tab's timers may have slept.
onReturn(() => document.body.classList.add("stale"));
poll(refresh, REST_MS);
