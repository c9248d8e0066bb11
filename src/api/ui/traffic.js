// Rates and latencies, from the differences between one status and the next.

/** @import { Status } from "./report.js" */

/** How far back the plots reach. */
export const WINDOW_MS = 60_000;

/** A longer silence is a gap in the plots, not an average. */
export const GAP_MS = 10_000;

/**
 * @typedef {object} Sample
 * @property {number} time On this browser's clock, since federators' clocks may differ.
 * @property {number} calls A second.
 * @property {number} errors A second.
 * @property {?number} latency The mean, in milliseconds. Absent without calls.
 */

export class Traffic {
  /**
   * The last status of each federator. A load balancer may pass polls to several, whose counters
   * are unrelated. The instant at which each loaded its routing file tells them apart.
   *
   * @type {Map<string, {status: Status, time: number}>}
   */
  #previous = new Map();

  /** @type {Map<string, Sample[]>} */
  #samples = new Map();

  /** @param {Status} status @param {number} time */
  record(status, time) {
    for (const [federator, seen] of this.#previous) {
      if (time - seen.time > GAP_MS) this.#previous.delete(federator);
    }
    const before = this.#previous.get(status.config.loaded_at)?.status;
    const seconds = before ? (status.time_ms - before.time_ms) / 1000 : 0;
    this.#previous.set(status.config.loaded_at, { status, time });

    const samples = new Map();
    for (const backend of status.backends) {
      const kept = this.samples(backend.name).filter((old) => time - old.time < WINDOW_MS + GAP_MS);
      samples.set(backend.name, kept);
      const earlier = before?.backends.find(({ name }) => name === backend.name);
      if (!earlier || seconds <= 0 || backend.calls < earlier.calls) continue;
      const calls = backend.calls - earlier.calls;
      kept.push({
        time,
        calls: calls / seconds,
        errors: (backend.errors - earlier.errors) / seconds,
        latency: calls ? (1000 * (backend.seconds - earlier.seconds)) / calls : null,
      });
    }
    this.#samples = samples;
  }

  /** @param {string} backend @returns {Sample[]} The oldest first. */
  samples(backend) {
    return this.#samples.get(backend) ?? [];
  }

  /** @param {string} backend */
  latest(backend) {
    return this.samples(backend).at(-1);
  }
}
