// The masthead, the banners, the one-line verdict and the headline figures.

import { catalogue, isTroubled, onChange } from "./catalogue.js";
import { byId, element, redraw, setText, withAttributes, withCode } from "./dom.js";
import { NONE, ago, callRate, count, counted, errorShare, named } from "./format.js";
import { HEALTH, badge, toneOf } from "./states.js";

/** @import { Backend, Problem, Status } from "./report.js" */
/** @import { Traffic } from "./traffic.js" */

/** @typedef {{health: string, text: string}} Verdict */

/** The user of `auth: none`. */
const ANONYMOUS = "anonymous";

/** Of the backends. `null` while there is no status. @type {?Verdict} */
let lastVerdict = null;

/** @type {Problem[]} */
let banners = [];

/** @param {Status} status @param {Traffic} traffic */
export function showOverview(status, traffic) {
  const { hash, loaded_at } = status.config;
  setText(byId("version"), status.version);
  setText(byId("user"), `${status.user} (${status.role})`);
  setText(byId("routing-file"), `Routing file ${hash}, loaded ${ago(loaded_at, status.time_ms)}`);
  byId("log-out").hidden = status.user === ANONYMOUS;

  document.body.classList.remove("stale");
  byId("unreachable").hidden = true;
  // The cards and the list of functions show the other problems.
  banners = (status.problems ?? []).filter(({ about }) => about === "federator");
  redraw(byId("problems"), banners, () => banners.map(banner));

  lastVerdict = verdict(status.backends);
  showVerdict();

  const rate = traffic.ofCallers();
  const isUnknown = status.functions === 0 && status.backends.some(({ unread }) => unread);
  setText(byId("total-rate"), callRate(rate));
  setText(byId("total-errors"), errorShare(rate));
  setText(byId("total-functions"), isUnknown ? NONE : count(status.functions));
  setText(byId("total-drift"), count(status.drift_total));
  byId("total-errors").classList.toggle("bad", Boolean(rate?.errors));
  byId("total-drift").classList.toggle("warn", status.drift_total > 0);
}

/** @param {string} cause Why the last poll failed. @param {?Date} lastAnswer */
export function showOutage(cause, lastAnswer) {
  const age = lastAnswer ? `This page shows its state at ${lastAnswer.toLocaleTimeString()}. ` : "";
  setText(byId("unreachable-cause"), cause);
  setText(byId("unreachable-since"), `${age}Trying again.`);
  byId("unreachable").hidden = false;
  document.body.classList.add("stale");
  for (const id of ["total-rate", "total-errors"]) setText(byId(id), NONE);
  if (!lastAnswer) byId("log-out").hidden = false;
  lastVerdict = null;
  byId("troubled").hidden = true;
  setHeading({ health: "unknown", text: "No status from the federator" }, []);
}

/** @param {Problem} problem */
function banner({ severity, title, cause, advice }) {
  return element(
    `div.banner.${toneOf(severity)}`,
    element("strong", `${title}. `),
    ...withCode(advice),
    cause && withAttributes(element("pre", cause), { tabindex: 0 }),
  );
}

function showVerdict() {
  if (!lastVerdict) return;
  const troubled = catalogue.entries?.filter(isTroubled).length ?? 0;
  const text = `${counted(troubled, "function")} ${troubled === 1 ? "needs" : "need"} attention`;
  redraw(byId("troubled"), text, () => [badge("degraded", text)]);
  byId("troubled").hidden = troubled === 0;
  setHeading(lastVerdict, [...banners.map(({ title }) => title), ...(troubled ? [text] : [])]);
}

/** @param {Verdict} verdict @param {string[]} others What else the tab's title should say. */
function setHeading({ health, text }, others) {
  redraw(byId("verdict"), text, () => [badge(health, text)]);
  if (!byId("login").hidden) return;
  document.title = [...(health === "healthy" ? [] : [text]), ...others, "faas-federated"].join(
    " · ",
  );
}

/** @param {Backend[]} backends @returns {Verdict} */
function verdict(backends) {
  const states = new Set([...HEALTH.keys(), ...backends.map(({ health }) => health)]);
  states.delete("healthy");
  const ill = [...states].flatMap((health) => {
    const names = backends.filter((backend) => backend.health === health).map(({ name }) => name);
    const text = `${named(names, "backend")} ${names.length === 1 ? "is" : "are"} ${health}`;
    return names.length ? [{ health, text }] : [];
  });
  if (ill.length) return { health: ill[0].health, text: ill.map(({ text }) => text).join("; ") };
  const text =
    backends.length === 1 ? `${backends[0].name} is healthy` : "All backends are healthy";
  return { health: "healthy", text };
}

onChange(showVerdict);
