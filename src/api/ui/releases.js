// Rollouts and revisions: the table of those under way, and a function's own in its panel.

import { linkTo } from "./address.js";
import { byId, element, showTable, withAttributes, withCode } from "./dom.js";
import { ago, count, counted, percent } from "./format.js";
import { badge, byState } from "./states.js";

/** @import { Child } from "./dom.js" */
/** @import { Counts, Progress, Revision, Rollout } from "./report.js" */

/** @param {Rollout} rollout */
function steps({ steps, step }) {
  const items = steps.map((share, index) => {
    const item = element(index + 1 < step ? "li.passed" : "li", percent(share));
    return index + 1 === step ? withAttributes(item, { "aria-current": "step" }) : item;
  });
  return element("ol.steps", ...items);
}

/** @param {?string} revision @param {Counts} counts */
const side = (revision, { failed, calls }) =>
  element(
    "p",
    element("strong", revision),
    calls ? `: ${count(failed)} of ${counted(calls, "call")} failed` : " has had no calls yet",
  );

/** @param {Progress} progress */
const sides = ({ revision, rollout }) =>
  rollout &&
  element(
    "div.sides",
    side(`Canary ${revision}`, rollout.canary),
    side(`Current ${rollout.against}`, rollout.current),
    rollout.withdrawn_at &&
      element("p", `Withdrawn at ${new Date(rollout.withdrawn_at).toLocaleString()}`),
  );

/** @param {Progress} progress */
function row(progress) {
  const { function: name, namespace, revision, state, detail, rollout } = progress;
  const tag = revision && withAttributes(element("span.tag", revision), { title: revision });
  return {
    key: `${name}.${namespace}`,
    cells: [
      element("span", linkTo({ name, namespace }), " ", tag),
      namespace,
      badge(state),
      rollout && steps(rollout),
      element("div", ...withCode(detail), sides(progress)),
    ],
  };
}

/** @param {Progress[]} releases */
export function showReleases(releases) {
  const eventful = releases.filter(({ state }) => state !== "idle");
  byId("releases").hidden = eventful.length === 0;
  const headings = ["Function", "Namespace", "State", "Steps", "Detail"];
  showTable(byId("releases-table"), headings, eventful.map(row));
}

/** @param {Progress} progress @returns {Child[]} */
export function lastDeploy(progress) {
  const { revision, state, detail, rollout } = progress;
  return [
    element("h4", rollout ? "Rollout" : "The last deploy"),
    element("div.line", element("strong", revision), badge(state), rollout && steps(rollout)),
    element("p", ...withCode(detail)),
    sides(progress),
  ];
}

/** @param {Revision} revision */
export function revisionItem(revision) {
  const { share, aliases, deployed_at, calls, errors } = revision;
  const meter = element("span.meter", element("span"));
  meter.style.setProperty("--share", `${share}%`);
  const heading = element(
    "div.line",
    element("strong", revision.revision),
    revision.canary && element("span.tag", "canary"),
    ...aliases.map((alias) => element("span.tag", alias)),
    revision.withdrawn && badge("withdrawn"),
    !revision.ready && badge("starting", "not ready"),
    meter,
    element("span.share", percent(share)),
  );
  const facts = [
    revision.image,
    deployed_at && ago(deployed_at, Date.now()),
    `${counted(calls, "call")}, ${counted(errors, "error")}`,
  ];
  const about = element("p.quiet", facts.filter(Boolean).join(" · "));
  return element("li", heading, about, byState(revision.copies));
}
