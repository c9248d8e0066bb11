// The parts of a function's panel that say where its calls go, and why it lives where it does.

import { definitions, element } from "./dom.js";
import { percent } from "./format.js";
import { badge } from "./states.js";

/** @import { Child } from "./dom.js" */
/** @import { CallPlan, Candidate, Explanation } from "./report.js" */

/** @param {CallPlan} plan */
function order({ revision, share, backends, reasons }) {
  const tries = backends.map((name, index) =>
    element(
      "li",
      element(index ? "span" : "strong", name),
      reasons[name] && element("span.quiet", `: ${reasons[name]}`),
    ),
  );
  return element(
    "div.order",
    revision && element("span.tag", `revision ${revision} · ${percent(share)}`),
    tries.length ? element("ol", ...tries) : element("p.bad", "No copy can take it."),
  );
}

/** @param {Explanation} explanation @returns {Child[]} */
export function nextCall({ calls, call_refusal, rules_met, troubles }) {
  return [
    element("h4", "The next call"),
    ...troubles.map((trouble) => element("p.bad", `Trouble: ${trouble}`)),
    call_refusal && element("p.bad", `It would be refused: ${call_refusal}`),
    rules_met.length > 0 &&
      element("p.quiet", `As a plain POST, it meets rule ${rules_met.join(" and rule ")}.`),
    ...calls.map(order),
    !call_refusal && calls.length === 0 && element("p.bad", "No copy can take it."),
  ];
}

/** @param {Explanation} explanation @returns {Child[]} */
export function callRules({ call_settings, routes }) {
  const { rules, sticky, picker, limits, timeout } = call_settings;
  const settings = definitions([
    ["Route", routes.calls],
    ["Login", call_settings.private && "needed"],
    ["Sticky", sticky],
    ["Picker", picker],
    ["Pins", call_settings.ignores_pins && "ignored"],
    ["CORS", call_settings.cors],
    ["Limits", limits],
    ["Timeout", timeout],
  ]);
  if (!settings.hasChildNodes() && rules.length === 0) return [];
  const items = rules.map((rule) => element("li", rule));
  return [element("h4", "Call rules"), settings, element("ol.rules", ...items)];
}

/** @param {Candidate} candidate */
function candidateItem({ name, kept, reason, state, runs, overrides }) {
  return element(
    "li",
    element("div.line", element(kept ? "strong" : "span", name), state && badge(state)),
    element("p.why.quiet", `${kept ? "Kept" : "Dropped"}${reason && `: ${reason}`}`),
    overrides && element("p.overrides", `Its own ${overrides.join(", ")}`),
    overrides && runs && element("p.quiet", `Runs ${runs}`),
  );
}

/** @param {Explanation} explanation @returns {Child[]} */
export function placement({ routes, strategy, copies, backends, annotations }) {
  const notes = Object.entries(annotations);
  const keptFirst = backends.toSorted((a, b) => Number(b.kept) - Number(a.kept));
  return [
    element("h4", "Placement"),
    definitions([
      ["Backends route", routes.backends ?? "none"],
      ["Namespace route", routes.namespace],
      ["Revisions route", routes.revisions],
      ["Strategy", strategy],
      ["Copies", copies],
    ]),
    element("ul.items", ...keptFirst.map(candidateItem)),
    notes.length > 0 && element("h4", "Annotations"),
    notes.length > 0 &&
      element("div.annotations", definitions(notes.map(([key, value]) => [key, value || " "]))),
  ];
}
