// The masthead, the banners, the one-line verdict and the drift.

import { byId, element, redraw, setText, table, withAttributes } from "./dom.js";
import { NONE, ago, count, list, percent, short } from "./format.js";
import { linkTo } from "./selection.js";
import { HEALTH, badge } from "./states.js";

/** @import { Backend, Status } from "./report.js" */
/** @import { Traffic } from "./traffic.js" */

/** More ill backends than this are counted, not named. */
const NAMED = 3;

/** @param {Status} status @param {Traffic} traffic */
export function showOverview(status, traffic) {
  const { hash, loaded_at, error } = status.config;
  setText(byId("version"), status.version);
  setText(byId("user"), `${status.user} (${status.role})`);
  setText(byId("routing-file"), `Routing file ${hash}, loaded ${ago(loaded_at, status.time_ms)}`);
  setText(byId("rejected-cause"), error ?? "");
  byId("rejected").hidden = !error;

  const { health, text } = verdict(status.backends);
  showVerdict(health, text);

  const latest = status.backends.flatMap(({ name }) => traffic.latest(name) ?? []);
  const calls = latest.reduce((sum, sample) => sum + sample.calls, 0);
  const errors = latest.reduce((sum, sample) => sum + sample.errors, 0);
  setText(byId("total-rate"), latest.length ? short(calls) : NONE);
  setText(byId("total-errors"), calls ? percent((100 * errors) / calls) : NONE);
  setText(byId("total-functions"), count(status.functions));
  setText(byId("total-drift"), count(status.drift_total));
  byId("total-errors").classList.toggle("bad", errors > 0);
  byId("total-drift").classList.toggle("warn", status.drift_total > 0);
  showDrift(status);
}

/**
 * @param {?string} cause Why the last poll failed, if it did.
 * @param {?Date} lastAnswer
 */
export function showOutage(cause, lastAnswer) {
  const age = lastAnswer ? `This page shows its state at ${lastAnswer.toLocaleTimeString()}. ` : "";
  setText(byId("unreachable-cause"), cause ?? "");
  setText(byId("unreachable-since"), cause ? `${age}Trying again.` : "");
  byId("unreachable").hidden = !cause;
  document.body.classList.toggle("stale", Boolean(cause));
  if (cause) showVerdict("unknown", "No status from the federator");
}

/** @param {string} health @param {string} text */
function showVerdict(health, text) {
  redraw(byId("verdict"), text, () => [badge(health, text)]);
  document.title = health === "healthy" ? "faas-federated" : `${text} · faas-federated`;
}

/** @param {Backend[]} backends @returns {{health: string, text: string}} */
function verdict(backends) {
  const states = new Set([...HEALTH.keys(), ...backends.map(({ health }) => health)]);
  states.delete("healthy");
  const ill = [...states].flatMap((health) => {
    const names = backends.filter((backend) => backend.health === health).map(({ name }) => name);
    const who = names.length > NAMED ? `${names.length} backends` : list(names);
    const text = `${who} ${names.length === 1 ? "is" : "are"} ${health}`;
    return names.length ? [{ health, text }] : [];
  });
  if (ill.length) return { health: ill[0].health, text: ill.map(({ text }) => text).join("; ") };
  const text =
    backends.length === 1 ? `${backends[0].name} is healthy` : "All backends are healthy";
  return { health: "healthy", text };
}

/** @param {Status} status */
function showDrift({ drift, drift_total, ejected, sealed }) {
  const findings = [...ejected, ...drift];
  byId("drift").hidden = findings.length === 0;
  const notes = [
    "Where the backends differ from what is wanted.",
    !sealed && "The routing file has no key, so nothing is repaired in the background.",
    drift.length < drift_total && `The first ${count(drift.length)} of ${count(drift_total)}.`,
  ];
  setText(byId("drift-note"), notes.filter(Boolean).join(" "));
  redraw(byId("drift-table"), findings, () => {
    const rows = findings.map(({ function: name, namespace, revision, backend, kind, detail }) => {
      const href = linkTo({ name, namespace });
      const link = name && withAttributes(element("a", name), { href });
      const tag = revision && element("span.tag", revision);
      return [element("span", link, " ", tag), namespace, backend, kind, detail];
    });
    return [table(["Function", "Namespace", "Backend", "Kind", "Detail"], rows)];
  });
}
