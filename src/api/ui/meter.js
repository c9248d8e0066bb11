// Rates, from the differences between readings of a federator's counters.

import { onReturn } from "./api.js";

/** @import { Tally } from "./report.js" */

/** A rate is the mean over this long, so that rare calls do not read as 0 and 1 by turns. */
const SPAN_MS = 10_000;

/** An older reading says nothing of now. */
const OLDEST_MS = 40_000;

/**
 * @typedef {object} Rate
 * @property {number} calls A second.
 * @property {number} errors A second.
 * @property {?number} latency The mean, in milliseconds. Absent without calls.
 */

/**
 * @typedef {object} Reading
 * @property {string} process Only readings with the same value can be compared.
 * @property {number} time On that federator's clock.
 * @property {Map<string, Tally>} tallies
 */

/** @type {Tally} */
const ZERO = { calls: 0, errors: 0, seconds: 0 };

export class Meter {
  /** The oldest first. @type {(Reading & {taken: number})[]} */
  #readings = [];

  constructor() {
    onReturn(() => this.forget());
  }

  /** @param {Reading} reading */
  record(reading) {
    const taken = Date.now();
    const kept = this.#readings.filter((old) => taken - old.taken < OLDEST_MS);
    this.#readings = [...kept, { ...reading, taken }];
  }

  forget() {
    this.#readings = [];
  }

  /**
   * By key, the rates of the federator that answered last. `null` until it has answered twice.
   *
   * @param {number} [spanMs] @returns {?Map<string, ?Rate>}
   */
  rates(spanMs = SPAN_MS) {
    const last = this.#readings.at(-1);
    if (!last) return null;
    const earlier = this.#readings.filter(
      (old) => old.process === last.process && old.time < last.time,
    );
    const first = earlier.findLast((old) => last.time - old.time >= spanMs) ?? earlier[0];
    if (!first) return null;
    const seconds = (last.time - first.time) / 1000;
    const rates = new Map();
    for (const [key, now] of last.tallies) {
      const before = first.tallies.get(key) ?? ZERO;
      const [calls, errors] = [now.calls - before.calls, now.errors - before.errors];
      if (calls < 0 || errors < 0) {
        // A revision that is removed takes its counts along, so the rate is not known.
        rates.set(key, null);
        continue;
      }
      const latency = calls ? (1000 * (now.seconds - before.seconds)) / calls : null;
      rates.set(key, { calls: calls / seconds, errors: errors / seconds, latency });
    }
    return rates;
  }
}
