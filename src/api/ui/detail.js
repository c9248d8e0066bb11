// The selected function: where its calls go, its revisions, and why it lives where it does.

import { Refusal, describe, getJson, poll } from "./api.js";
import { byId, element, redraw, setText, table } from "./dom.js";
import { ago, counted, percent } from "./format.js";
import { same, select, selected } from "./selection.js";
import { badge } from "./states.js";

/** @import { Child } from "./dom.js" */
/** @import { Explanation, FunctionId, Revision } from "./report.js" */

const PAUSE_MS = 2000;

const panel = byId("detail");

/** @param {[string, Child][]} pairs */
function definitions(pairs) {
  const parts = pairs.flatMap(([term, value]) => [element("dt", term), element("dd", value)]);
  return element("dl.pairs", ...parts);
}

/** @param {Explanation} explanation @returns {Child[]} */
function calls({ deployed, calls, refusal }) {
  const lines = calls.map(({ revision, share, backends }) => {
    const order = backends.flatMap((name, index) => [
      index > 0 && element("span.quiet", ", then "),
      element(index ? "span" : "strong", name),
    ]);
    return element(
      "li",
      revision && element("span.tag", `${revision} · ${percent(share)}`),
      ...(order.length ? order : [element("strong.bad", "No copy can take it.")]),
    );
  });
  const nowhere = deployed ? "No copy can take it." : "This function is not deployed.";
  return [
    refusal && element("p.banner.warn", `A deploy would be refused: ${refusal}`),
    element("h4", "The next call"),
    lines.length ? element("ul.calls", ...lines) : element("p", nowhere),
  ];
}

/** @param {Revision} revision */
function revisionItem(revision) {
  const { share, aliases, deployed_at, calls, errors } = revision;
  const meter = element("span.meter", element("span"));
  meter.style.setProperty("--share", `${share}%`);
  const heading = element(
    "div.line",
    element("strong", revision.revision),
    revision.canary && element("span.tag", "canary"),
    ...aliases.map((alias) => element("span.tag", alias)),
    !revision.ready && badge("starting", "not ready"),
    meter,
    element("span.share", percent(share)),
  );
  const facts = [
    revision.image,
    deployed_at && ago(deployed_at, Date.now()),
    `${counted(calls, "call")}, ${counted(errors, "error")}`,
  ];
  const copies = revision.copies.map(({ backend, state }) => badge(state, `${backend} ${state}`));
  const about = element("p.quiet", facts.filter(Boolean).join(" · "));
  return element("li", heading, about, element("div.line", ...copies));
}

/** @param {Explanation} explanation @returns {Child[]} */
function placement({ routes, strategy, copies, backends, annotations }) {
  const rows = backends.map(({ name, kept, reason, state }) => [
    element(kept ? "strong" : "span", name),
    element(
      "span",
      element(kept ? "span" : "span.quiet", kept ? "Kept" : "Dropped"),
      reason && `: ${reason}`,
    ),
    state && badge(state),
  ]);
  /** @type {[string, ?string][]} */
  const decisions = [
    ["Route", routes.backends ?? "none"],
    ["Namespace route", routes.namespace],
    ["Revisions route", routes.revisions],
    ["Strategy", strategy],
    ["Copies", copies],
  ];
  const notes = Object.entries(annotations);
  return [
    element("h4", "Placement"),
    definitions(decisions.filter(([, value]) => value)),
    table(["Backend", "Why", "Copy"], rows),
    notes.length > 0 && element("h4", "Annotations"),
    notes.length > 0 && element("div.annotations", definitions(notes)),
  ];
}

/** @param {?Explanation} explanation @param {Revision[]} revisions @param {string} [failure] */
function show(explanation, revisions, failure = "") {
  setText(byId("detail-error"), failure);
  byId("detail-error").hidden = !failure;
  redraw(byId("detail-calls"), explanation, () => (explanation ? calls(explanation) : []));
  // Without the order of calls, which may differ at each poll.
  const settled = explanation && { ...explanation, calls: [] };
  redraw(byId("detail-placement"), settled, () => (settled ? placement(settled) : []));
  const minute = Math.floor(Date.now() / 60_000);
  redraw(byId("detail-revisions"), [revisions, minute], () =>
    revisions.length
      ? [element("h4", "Revisions"), element("ul.revisions", ...revisions.map(revisionItem))]
      : [],
  );
}

/** @param {string} route @param {FunctionId} id */
function ask(route, { name, namespace }) {
  return getJson(`${route}/${encodeURIComponent(name)}?${new URLSearchParams({ namespace })}`);
}

/** @param {FunctionId} id @returns {Promise<Revision[]>} None while revisions are off. */
async function revisionsOf(id) {
  try {
    /** @type {Revision[]} */
    const revisions = (await ask("revisions", id)).revisions;
    // With revisions off, the one entry is the function itself.
    return revisions.every((revision) => revision.backend_name === id.name) ? [] : revisions;
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return [];
    throw error;
  }
}

async function load() {
  const id = selected();
  if (!id) return;
  try {
    const [explanation, revisions] = await Promise.all([ask("explain", id), revisionsOf(id)]);
    if (same(id, selected())) show(explanation, revisions);
  } catch (error) {
    if (same(id, selected())) show(null, [], describe(error));
  }
}

const loadNow = poll(load, () => PAUSE_MS);

function showHeading() {
  const id = selected();
  panel.hidden = !id;
  show(null, []);
  if (id) byId("detail-title").replaceChildren(id.name, element("span.quiet", `.${id.namespace}`));
}

function close() {
  if (panel.contains(document.activeElement)) byId("grid").focus();
  select(null);
}

showHeading();
addEventListener("hashchange", () => {
  showHeading();
  loadNow();
  if (!panel.hidden) panel.scrollIntoView({ block: "nearest" });
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !panel.hidden) close();
});
byId("detail-close").addEventListener("click", close);
