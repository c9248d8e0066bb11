// Numbers and times as people read them.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const TENTHS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const LIST = new Intl.ListFormat("en-GB");

export const NONE = "–";

/** @param {number} value */
export const count = (value) => WHOLE.format(value);

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export const short = (value) => (value < 10 ? TENTHS : SHORT).format(value);

/** @param {number} value Out of 100. */
export const percent = (value) => (value > 0 && value < 0.1 ? "<0.1%" : `${TENTHS.format(value)}%`);

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${short(ms)} ms` : `${short(ms / 1000)} s`);

/** @param {string[]} names */
export const list = (names) => LIST.format(names);

/** @param {string} timestamp @param {number} nowMs */
export function ago(timestamp, nowMs) {
  const minutes = Math.floor((nowMs - Date.parse(timestamp)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 120) return RELATIVE.format(-minutes, "minute");
  const hours = Math.floor(minutes / 60);
  if (hours < 48) return RELATIVE.format(-hours, "hour");
  return RELATIVE.format(-Math.floor(hours / 24), "day");
}
