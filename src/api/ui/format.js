// Numbers and times as people read them.

/** @import { Rate } from "./meter.js" */

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const TENTHS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const LIST = new Intl.ListFormat("en-GB");

/** More names than this are counted instead. */
const MOST_NAMED = 3;

/** Where a name is longer than this, the words that all names share are left out. */
const LONG_NAME = 14;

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

/** @param {?Rate} [rate] */
export const callRate = (rate) => (rate ? short(rate.calls) : NONE);

/** @param {?Rate} [rate] */
export const errorShare = (rate) =>
  rate?.calls ? percent((100 * rate.errors) / rate.calls) : NONE;

/** @param {string[]} names @param {string} noun */
export const named = (names, noun) =>
  names.length > MOST_NAMED ? counted(names.length, noun) : LIST.format(names);

/** @param {string[]} names @returns {Map<string, string>} For each, the part that tells it apart. */
export function shortNames(names) {
  const words = names.map((name) => name.split("-"));
  const isLong = names.length > 1 && names.some((name) => name.length > LONG_NAME);
  /** @param {number} end */
  const isShared = (end) =>
    words.every((own) => own.length > 1 && own.at(end) === words[0].at(end));
  while (isLong && isShared(0)) words.forEach((own) => own.shift());
  while (isLong && isShared(-1)) words.forEach((own) => own.pop());
  return new Map(names.map((name, index) => [name, words[index].join("-")]));
}

/** @param {string} timestamp @param {number} nowMs */
export function ago(timestamp, nowMs) {
  const minutes = Math.floor((nowMs - Date.parse(timestamp)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 120) return RELATIVE.format(-minutes, "minute");
  const hours = Math.floor(minutes / 60);
  if (hours < 48) return RELATIVE.format(-hours, "hour");
  return RELATIVE.format(-Math.floor(hours / 24), "day");
}
