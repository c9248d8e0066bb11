// A small plot of the last minute, with its present value above it.

import { element, setText, withAttributes } from "./dom.js";
import { NONE } from "./format.js";
import { GAP_MS, WINDOW_MS } from "./traffic.js";

/** @import { Rate } from "./meter.js" */
/** @import { Sample } from "./traffic.js" */
/** @typedef {"calls" | "errors" | "latency"} Measure */

const SIZE = 100;

/** @param {string} tag @param {Record<string, string>} attributes */
function svg(tag, attributes) {
  return withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
}

/** A round number above every value, so that the scale rarely jumps.
 * @param {Sample[]} samples @param {Measure} measure */
export function ceiling(samples, measure) {
  const peak = samples.reduce((most, sample) => Math.max(most, sample[measure] ?? 0), 0.9) * 1.05;
  const power = 10 ** Math.floor(Math.log10(peak));
  return power * ([1, 2, 3, 5].find((step) => step * power >= peak) ?? 10);
}

/** The unbroken stretches of a measure.
 * @param {Sample[]} samples @param {Measure} measure */
function stretches(samples, measure) {
  /** @type {Sample[][]} */
  const found = [];
  let last = -Infinity;
  for (const sample of samples) {
    if (sample[measure] === null) continue;
    if (sample.time - last > GAP_MS) found.push([]);
    found.at(-1)?.push(sample);
    last = sample.time;
  }
  return found;
}

export class Plot {
  #value = element("strong");
  #scale = element("span.scale");
  #format;
  #series;

  /**
   * @param {string} title
   * @param {Measure[]} measures The first is the one whose value is shown.
   * @param {(value: number) => string} format
   */
  constructor(title, measures, format) {
    this.#format = format;
    this.#series = measures.map((measure) => ({
      measure,
      area: svg("path", { class: `area ${measure}` }),
      line: svg("path", { class: `line ${measure}` }),
    }));
    const canvas = svg("svg", {
      viewBox: `0 0 ${SIZE} ${SIZE}`,
      preserveAspectRatio: "none",
      "aria-hidden": "true",
    });
    canvas.append(...this.#series.flatMap(({ area, line }) => [area, line]));
    withAttributes(this.#scale, { "aria-hidden": "true" });
    const caption = element("figcaption", element("span.quiet", title), this.#value);
    this.root = element("figure.plot", caption, element("div", canvas, this.#scale));
  }

  /** @param {Sample[]} samples @param {Rate | undefined} rate @param {number} top @param {number} now */
  draw(samples, rate, top, now) {
    const present = rate?.[this.#series[0].measure] ?? null;
    setText(this.#value, present === null ? NONE : this.#format(present));
    setText(this.#scale, this.#format(top));

    /** @param {Sample} sample */
    const x = (sample) => (SIZE * (1 - (now - sample.time) / WINDOW_MS)).toFixed(2);
    for (const { measure, area, line } of this.#series) {
      /** @param {Sample} sample */
      const y = (sample) => (SIZE * (1 - (sample[measure] ?? 0) / top)).toFixed(2);
      let [lines, areas] = ["", ""];
      for (const stretch of stretches(samples, measure)) {
        const points = stretch.map((sample) => `${x(sample)},${y(sample)}`).join(" ");
        // `h0` gives a lone sample a length, so that it shows as a dot.
        lines += `M${points}h0`;
        areas += `M${x(stretch[0])},${SIZE} ${points}V${SIZE}z`;
      }
      line.setAttribute("d", lines);
      area.setAttribute("d", areas);
    }
  }
}
