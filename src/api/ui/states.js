// How each state looks: a sign and a word as well as a colour.

import { element, withAttributes } from "./dom.js";

/** @typedef {{sign: string, tone: "good" | "idle" | "warn" | "bad", meaning?: string}} Look */

/** @type {Map<string, Look>} */
export const COPY_STATES = new Map([
  ["ready", { sign: "✓", tone: "good", meaning: "Has a replica that takes calls." }],
  ["cold", { sign: "○", tone: "idle", meaning: "Scaled to zero. A call wakes it." }],
  ["starting", { sign: "◐", tone: "warn", meaning: "Has no available replica yet." }],
  ["pending", { sign: "…", tone: "warn", meaning: "Wanted here, but not yet written." }],
  ["old", { sign: "↺", tone: "warn", meaning: "Missed a later deploy." }],
  ["outside", { sign: "↗", tone: "warn", meaning: "On a backend that its route excludes." }],
  ["surplus", { sign: "+", tone: "warn", meaning: "More copies than are wanted." }],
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

/** @param {string} state @returns {Look} */
export function look(state) {
  return COPY_STATES.get(state) ?? HEALTH.get(state) ?? { sign: "?", tone: "warn" };
}

/** @param {string} state */
export const needsAttention = (state) => state !== "ready" && state !== "cold";

/** @param {string} state @param {string} [text] */
export function badge(state, text = state) {
  const { sign, tone } = look(state);
  const mark = withAttributes(element("span.sign", sign), { "aria-hidden": "true" });
  return element(`span.badge.${tone}`, mark, element("span.word", text));
}
