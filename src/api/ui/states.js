// How each state looks: a sign and a word as well as a colour.

import { element, withAttributes, withCode } from "./dom.js";

/** @typedef {{sign: string, tone: "good" | "idle" | "warn" | "bad", meaning?: string}} Look */

const TONES = ["good", "idle", "warn", "bad"];

/** @type {Map<string, Look>} */
export const COPY_STATES = new Map([
  ["ready", { sign: "✓", tone: "good", meaning: "Has a replica that takes calls." }],
  ["cold", { sign: "○", tone: "idle", meaning: "Scaled to zero. A call wakes it." }],
  ["starting", { sign: "◐", tone: "warn", meaning: "Has no available replica yet." }],
  ["pending", { sign: "…", tone: "warn", meaning: "Wanted here. The federator will write it." }],
  ["old", { sign: "↺", tone: "warn", meaning: "Missed a later deploy." }],
  ["secret-old", { sign: "§", tone: "warn", meaning: "Uses a secret that missed a later write." }],
  ["outside", { sign: "↗", tone: "warn", meaning: "Its route excludes it. `prune` removes it." }],
  ["surplus", { sign: "+", tone: "warn", meaning: "One copy too many. `prune` removes it." }],
  ["stale", { sign: "?", tone: "warn", meaning: "Gets calls, but its backend cannot be listed." }],
  ["unreachable", { sign: "✕", tone: "bad", meaning: "Its backend does not answer." }],
  ["ejected", { sign: "⊘", tone: "bad", meaning: "Its calls keep failing, so they go elsewhere." }],
  ["conflict", { sign: "!", tone: "bad", meaning: "A namesake deployed straight to the backend." }],
]);

/** From the worst to the best. @type {Map<string, Look>} */
export const HEALTH = new Map([
  ["down", { sign: "✕", tone: "bad" }],
  ["degraded", { sign: "!", tone: "warn" }],
  ["slow", { sign: "~", tone: "warn" }],
  ["returning", { sign: "◐", tone: "warn" }],
  ["unknown", { sign: "?", tone: "idle" }],
  ["healthy", { sign: "✓", tone: "good" }],
]);

/** @type {Map<string, Look>} */
export const SECRET_STATES = new Map([
  ["current", { sign: "✓", tone: "good", meaning: "Took the last write." }],
  ["own", { sign: "✓", tone: "good", meaning: "Has a value of its own, from the last write." }],
  ["present", { sign: "○", tone: "idle", meaning: "Has the secret, of an unknown version." }],
  ["unlisted", { sign: "–", tone: "idle", meaning: "Does not list the secret." }],
  ["old", { sign: "↺", tone: "warn", meaning: "Missed a write. Findings says how to mend it." }],
  ["unfinished", { sign: "!", tone: "warn", meaning: "A write was cut short. Write it again." }],
  ["removing", { sign: "…", tone: "warn", meaning: "Missed the removal, and catches up." }],
  ["unreachable", { sign: "✕", tone: "bad", meaning: "Its secrets cannot be listed." }],
]);

/** Of a last deploy. @type {Map<string, Look>} */
const PROGRESS = new Map([
  ["done", { sign: "✓", tone: "good" }],
  ["running", { sign: "▸", tone: "good" }],
  ["canary", { sign: "▸", tone: "good" }],
  ["idle", { sign: "○", tone: "idle" }],
  ["holding", { sign: "…", tone: "warn" }],
  ["stuck", { sign: "!", tone: "bad" }],
  ["withdrawn", { sign: "✕", tone: "bad" }],
]);

const LOOKS = new Map([...PROGRESS, ...SECRET_STATES, ...HEALTH, ...COPY_STATES]);

/** @param {string} state @returns {Look} */
export function look(state) {
  return LOOKS.get(state) ?? { sign: "?", tone: "warn" };
}

/** @param {string} severity A problem's or a concern's. */
export const toneOf = (severity) => (severity === "critical" ? "bad" : "warn");

/** @param {string} state */
export const badness = (state) => TONES.indexOf(look(state).tone);

/** @param {string} state */
export const needsAttention = (state) => badness(state) >= TONES.indexOf("warn");

/** @param {string} state @param {string} [text] */
export function badge(state, text = state) {
  const { sign, tone } = look(state);
  const mark = withAttributes(element("span.sign", sign), { "aria-hidden": "true" });
  return element(`span.badge.${tone}`, mark, element("span.word", text));
}

/** @param {Element} legend @param {Map<string, Look>} states */
export function showLegend(legend, states) {
  for (const [state, { meaning }] of states) {
    legend.append(element("div", element("dt", badge(state)), element("dd", ...withCode(meaning ?? ""))));
  }
}

/** One line for each state, the worst first, with the backends that are in it.
 * @param {{backend: string, state: string}[]} copies */
export function byState(copies) {
  const groups = [...Map.groupBy(copies, ({ state }) => state)];
  groups.sort(([a], [b]) => badness(b) - badness(a));
  const lines = groups.map(([state, own]) =>
    element("p", badge(state), " ", own.map(({ backend }) => backend).join(", ")),
  );
  return element("div.states", ...lines);
}
