// The rates in the status: of all calls, and of each backend with its last minute.

import { Meter } from "./meter.js";

/** @import { Rate } from "./meter.js" */
/** @import { Status, Tally } from "./report.js" */

/** How far back the plots reach. */
export const WINDOW_MS = 60_000;

/** A longer silence is a gap in the plots. */
export const GAP_MS = 10_000;

/** No backend has this name. */
const CALLERS = "";

/** With this many calls a second for each backend, the last poll alone shows how they are split. */
const BUSY = 10;

/** @typedef {Rate & {time: number}} Sample Its time is on this browser's clock. */

export class Traffic {
  #meter = new Meter();

  /** @type {Map<string, Sample[]>} */
  #samples = new Map();

  /** @param {Status} status @param {number} time */
  record({ process, time_ms, calls, backends }, time) {
    /** @type {Map<string, Tally>} */
    const tallies = new Map(backends.map((backend) => [backend.name, backend]));
    this.#meter.record({ process, time: time_ms, tallies: tallies.set(CALLERS, calls) });
    const latest = this.#meter.rates(0);
    const samples = new Map();
    for (const { name } of backends) {
      const kept = this.samples(name).filter((old) => time - old.time < WINDOW_MS + GAP_MS);
      const rate = latest?.get(name);
      samples.set(name, rate ? [...kept, { ...rate, time }] : kept);
    }
    this.#samples = samples;
  }

  /** After a silence, no earlier reading counts. */
  interrupt() {
    this.#meter.forget();
  }

  /** What callers sent and got. */
  ofCallers() {
    return this.#meter.rates()?.get(CALLERS);
  }

  /** By backend, over as short a time as holds enough calls. */
  ofAttempts() {
    const latest = this.#meter.rates(0);
    return (latest?.get(CALLERS)?.calls ?? 0) >= BUSY * this.#samples.size
      ? latest
      : this.#meter.rates();
  }

  /** @param {string} backend @returns {Sample[]} The oldest first. */
  samples(backend) {
    return this.#samples.get(backend) ?? [];
  }
}
