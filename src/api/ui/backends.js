// A card for each backend, and a bar that shows how the calls are split between them.

import { byId, element, redraw, setText, withAttributes } from "./dom.js";
import { NONE, count, duration, percent, short } from "./format.js";
import { Plot, ceiling } from "./plot.js";
import { badge, look } from "./states.js";

/** @import { Backend } from "./report.js" */
/** @import { Sample, Traffic } from "./traffic.js" */

/** As many as backends.css has `.series-N` colours. */
const COLOURS = 6;

/** With more backends than this, the cards shrink. */
const ROOMY = 6;

/** A smaller share of the bar, in percent, has no room for its label. */
const LABELLED = 7;

/** @param {number} index */
const colour = (index) => `series-${index % COLOURS}`;

/** @param {number} used @param {?number} limit */
const outOf = (used, limit) => (limit === null ? count(used) : `${count(used)}/${count(limit)}`);

class Card {
  #heading = element("header");
  #about = element("p.about");
  #reason = element("p.reason");
  #rate = new Plot("Calls/s", ["calls", "errors"], short);
  #latency = new Plot("Latency", ["latency"], duration);
  #facts = element("dl.facts");

  /** @param {string} name @param {number} index */
  constructor(name, index) {
    const plots = element("div.plots", this.#rate.root, this.#latency.root);
    const parts = [this.#heading, this.#about, this.#reason, plots, this.#facts];
    this.root = element(`article.panel.card.${colour(index)}`, ...parts);
    withAttributes(this.root, { "aria-label": name });
  }

  /** @param {Backend} backend @param {Sample[]} samples @param {number} topRate @param {number} now */
  draw(backend, samples, topRate, now) {
    const { name, health, drain, kind, labels } = backend;
    this.root.dataset.tone = look(health).tone;
    redraw(this.#heading, [health, drain], () => [
      element("h3", name),
      drain && element("span.tag", "draining"),
      badge(health),
    ]);
    const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
    setText(this.#about, [kind, ...pairs].filter(Boolean).join(" · "));
    setText(this.#reason, backend.reason);
    this.#rate.draw(samples, topRate, now);
    this.#latency.draw(samples, ceiling(samples, "latency"), now);

    const latest = samples.at(-1);
    const facts = [
      ["Errors", latest?.calls ? percent((100 * latest.errors) / latest.calls) : NONE],
      ["In flight", outOf(backend.inflight, backend.max_inflight)],
      ["Functions", outOf(backend.functions, backend.max_functions)],
      ["Probe", backend.probe_ms === null ? NONE : duration(backend.probe_ms)],
    ];
    redraw(this.#facts, facts, () =>
      facts.map(([term, value]) => element("div", element("dt", term), element("dd", value))),
    );
  }
}

/** @type {Card[]} */
let cards = [];

/** @param {Backend[]} backends @param {Traffic} traffic @param {number} now */
export function showBackends(backends, traffic, now) {
  const names = backends.map(({ name }) => name);
  const container = byId("backends");
  container.classList.toggle("many", names.length > ROOMY);
  redraw(container, names, () => {
    cards = names.map((name, index) => new Card(name, index));
    return cards.map(({ root }) => root);
  });
  // Call rates share one scale, so that the cards can be compared at a glance.
  const everySample = names.flatMap((name) => traffic.samples(name));
  const topRate = ceiling(everySample, "calls");
  backends.forEach((backend, index) => {
    cards[index].draw(backend, traffic.samples(backend.name), topRate, now);
  });
  showSplit(names, traffic);
}

/** @param {string[]} names @param {Traffic} traffic */
function showSplit(names, traffic) {
  const bar = byId("split");
  redraw(bar, names, () => names.map((_, index) => element(`span.${colour(index)}`)));
  const rates = names.map((name) => traffic.latest(name)?.calls ?? 0);
  const total = rates.reduce((sum, rate) => sum + rate, 0);
  const labels = names.map((name, index) => {
    const share = total && (100 * rates[index]) / total;
    const label = share ? `${name} ${share < 1 ? "<1" : Math.round(share)}%` : "";
    const part = /** @type {HTMLElement} */ (bar.children[index]);
    part.style.flexGrow = `${share}`;
    part.title = label;
    setText(part, share < LABELLED ? "" : label);
    return label;
  });
  bar.classList.toggle("silent", total === 0);
  bar.ariaLabel = total ? `Calls go to ${labels.filter(Boolean).join(", ")}` : "No calls";
}
