// How each state looks: a sign and a word as well as a colour.

import { element, withAttributes } from "./dom.js";

/** @typedef {{sign: string, tone: "good" | "idle" | "warn" | "bad", meaning?: string}} Look */

const TONES = ["good", "idle", "warn", "bad"];

/** @type {Map<string, Look>} */
export const COPY_STATES = new Map([
  ["ready", { sign: "✓", tone: "good", meaning: "Has a replica that takes calls." }],
  ["cold", { sign: "○", tone: "idle", meaning: "Scaled to zero. A call wakes it." }],
  ["starting", { sign: "◐", tone: "warn", meaning: "Has no available replica yet." }],
  ["pending", { sign: "…", tone: "warn", meaning: "Wanted here, but not yet written." }],
  ["old", { sign: "↺", tone: "warn", meaning: "Missed a later deploy." }],
  ["secret-old", { sign: "§", tone: "warn", meaning: "Uses a secret that missed a later write." }],
  ["outside", { sign: "↗", tone: "warn", meaning: "On a backend that its route excludes." }],
  ["surplus", { sign: "+", tone: "warn", meaning: "More copies than are wanted." }],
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

/** Of a last deploy, and of a secret. @type {Map<string, Look>} */
const OTHERS = new Map([
  ["done", { sign: "✓", tone: "good" }],
  ["running", { sign: "▸", tone: "good" }],
  ["idle", { sign: "○", tone: "idle" }],
  ["holding", { sign: "…", tone: "warn" }],
  ["stuck", { sign: "!", tone: "bad" }],
  ["withdrawn", { sign: "✕", tone: "bad" }],
  ["current", { sign: "✓", tone: "good" }],
  ["own", { sign: "✓", tone: "good" }],
  ["present", { sign: "○", tone: "idle" }],
  ["unlisted", { sign: "–", tone: "idle" }],
  ["removing", { sign: "…", tone: "warn" }],
  ["unfinished", { sign: "!", tone: "warn" }],
]);

/** @param {string} state @returns {Look} */
export function look(state) {
  const known = COPY_STATES.get(state) ?? HEALTH.get(state) ?? OTHERS.get(state);
  return known ?? { sign: "?", tone: "warn" };
}

/** @param {string} state */
export const severity = (state) => TONES.indexOf(look(state).tone);

/** @param {string} state */
export const needsAttention = (state) => severity(state) >= TONES.indexOf("warn");

/** @param {string} state @param {string} [text] */
export function badge(state, text = state) {
  const { sign, tone } = look(state);
  const mark = withAttributes(element("span.sign", sign), { "aria-hidden": "true" });
  return element(`span.badge.${tone}`, mark, element("span.word", text));
}

/** One line for each state, the worst first, with the backends that are in it.
 * @param {{backend: string, state: string}[]} copies */
export function byState(copies) {
  const groups = [...Map.groupBy(copies, ({ state }) => state)];
  groups.sort(([a], [b]) => severity(b) - severity(a));
  const lines = groups.map(([state, own]) =>
    element("p", badge(state), " ", own.map(({ backend }) => backend).join(", ")),
  );
  return element("div.states", ...lines);
}
