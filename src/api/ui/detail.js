// The panel of the selected function: opening it, and keeping it up to date.

import { same, select, selected } from "./address.js";
import { describe, getJson, isRefusal, poll } from "./api.js";
import { catalogue, onChange } from "./catalogue.js";
import { byId, definitions, element, redraw, setText, withCode } from "./dom.js";
import { callRules, nextCall, placement } from "./explanation.js";
import { NONE, callRate, duration, errorShare } from "./format.js";
import { lastDeploy, revisionItem } from "./releases.js";
import { toneOf } from "./states.js";

/** @import { Concern, Explanation, FunctionId, Revision } from "./report.js" */

const REST_MS = 2000;

const panel = byId("detail");

function showRates() {
  const id = selected();
  const entry = id && catalogue.entries?.find((own) => same(own, id));
  const latency = entry?.rate?.latency;
  /** @type {[string, string][]} */
  const figures = [
    ["Calls/s", callRate(entry?.rate)],
    ["Errors", errorShare(entry?.rate)],
    ["Latency", latency ? duration(latency) : NONE],
  ];
  const concerns = entry?.attention ?? [];
  redraw(byId("detail-rates"), figures, () => [definitions(figures)]);
  redraw(byId("detail-concerns"), concerns, () => concerns.map(concernBanner));
}

/** @param {Concern} concern */
function concernBanner({ severity, text, next_step }) {
  const nextStep = next_step && element("p", ...withCode(next_step));
  return element(`div.banner.${toneOf(severity)}`, element("p", ...withCode(text)), nextStep);
}

/** @param {?Explanation} explanation @param {Revision[]} revisions @param {string} [failure] */
function show(explanation, revisions, failure = "") {
  setText(byId("detail-error"), failure);
  byId("detail-error").hidden = !failure;
  const { progress, ...settled } = explanation ?? {};
  redraw(byId("detail-progress"), progress ?? null, () => (progress ? lastDeploy(progress) : []));
  redraw(byId("detail-calls"), settled, () =>
    explanation ? [...nextCall(explanation), ...callRules(explanation)] : [],
  );
  redraw(byId("detail-placement"), settled, () => (explanation ? placement(explanation) : []));
  const minute = Math.floor(Date.now() / 60_000);
  redraw(byId("detail-revisions"), [revisions, minute], () =>
    revisions.length
      ? [element("h4", "Revisions"), element("ul.items.revisions", ...revisions.map(revisionItem))]
      : [],
  );
}

/** @param {string} route @param {FunctionId} id */
function about(route, { name, namespace }) {
  return getJson(`${route}/${encodeURIComponent(name)}?${new URLSearchParams({ namespace })}`);
}

/** @param {FunctionId} id @returns {Promise<Revision[]>} None while revisions are off. */
async function revisionsOf(id) {
  try {
    /** @type {Revision[]} */
    const revisions = (await about("revisions", id)).revisions;
    // With revisions off, the one entry is the function itself.
    return revisions.every((revision) => revision.backend_name === id.name) ? [] : revisions;
  } catch (error) {
    if (isRefusal(error, 404)) return [];
    throw error;
  }
}

async function load() {
  const id = selected();
  if (!id) return false;
  try {
    const [explanation, revisions] = await Promise.all([about("explain", id), revisionsOf(id)]);
    if (same(id, selected())) show(explanation, revisions);
    return true;
  } catch (error) {
    if (same(id, selected())) show(null, [], describe(error));
    return false;
  }
}

const loadNow = poll(load, REST_MS);

function showHeading() {
  const id = selected();
  panel.hidden = !id;
  panel.scrollTop = 0;
  show(null, []);
  showRates();
  if (id) byId("detail-title").replaceChildren(id.name, element("span.quiet", `.${id.namespace}`));
}

function close() {
  if (panel.contains(document.activeElement)) byId("grid").focus({ preventScroll: true });
  select(null);
}

showHeading();
onChange(showRates);
addEventListener("hashchange", () => {
  showHeading();
  loadNow();
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !panel.hidden) close();
});
byId("detail-close").addEventListener("click", close);
