// A card for each backend, and a bar that shows how the calls are split between them.

import { byId, element, redraw, setText, withAttributes } from "./dom.js";
import { NONE, count, duration, errorShare, short, shortNames } from "./format.js";
import { Plot, ceiling } from "./plot.js";
import { badge, look } from "./states.js";

/** @import { Rate } from "./meter.js" */
/** @import { Backend, Inner, Status } from "./report.js" */
/** @import { Sample, Traffic } from "./traffic.js" */

/** With more backends than this, the cards shrink. */
const ROOMY = 6;

/** A smaller share of the bar, in percent, has no room for its label. */
const LABELLED = 7;

/** From cyan to pink. Green, amber and red mean health. */
const [FIRST_HUE, HUES] = [200, 145];
const SHADES = 3;

/** Each has a hue of its own, and neighbours differ in shade too.
 * @param {HTMLElement} target @param {number} index @param {number} total */
function coloured(target, index, total) {
  target.classList.add("series");
  target.style.setProperty("--hue", `${FIRST_HUE + (HUES * (index + 0.5)) / total}`);
  target.style.setProperty("--shade", `${(index + 1) % SHADES}`);
  return target;
}

/** @param {number} used @param {?number} limit */
const outOf = (used, limit) => (limit === null ? count(used) : `${count(used)}/${count(limit)}`);

/** @param {Inner} inner @returns {HTMLElement} */
function innerBackends({ backends }) {
  const items = backends.map(({ name, health, reason, inner }) => {
    const why = reason && element("span.quiet", `: ${reason}`);
    return element("li", badge(health, `${name} ${health}`), why, inner && innerBackends(inner));
  });
  return element("ul", ...items);
}

class Card {
  #heading = element("header");
  #about = element("p.about");
  #reason = element("p.reason");
  #inner = element("div.inner");
  #rate = new Plot("Calls/s", ["calls", "errors"], short);
  #latency = new Plot("Latency", ["latency"], duration);
  #facts = element("dl.facts");

  /** @param {string} name */
  constructor(name) {
    const plots = element("div.plots", this.#rate.root, this.#latency.root);
    const parts = [this.#heading, this.#about, this.#reason, this.#inner, plots, this.#facts];
    this.root = withAttributes(element("article.panel.card", ...parts), { "aria-label": name });
  }

  /** @param {Backend} backend */
  describe({ name, health, drain, kind, labels, reason, inner }) {
    this.root.dataset.tone = look(health).tone;
    redraw(this.#heading, [health, drain], () => [
      element("h3", name),
      drain && element("span.tag", "draining"),
      badge(health),
    ]);
    const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
    setText(this.#about, [kind, ...pairs].filter(Boolean).join(" · "));
    setText(this.#reason, reason);
    redraw(this.#inner, inner ?? null, () => [inner && innerBackends(inner)]);
  }

  /** @param {Sample[]} samples @param {Rate | undefined} rate @param {number} topRate @param {number} now */
  plot(samples, rate, topRate, now) {
    this.#rate.draw(samples, rate, topRate, now);
    this.#latency.draw(samples, rate, ceiling(samples, "latency"), now);
  }

  /** @param {Backend} backend @param {Rate | undefined} rate @param {boolean} isShared */
  count(backend, rate, isShared) {
    const facts = [
      ["Errors", errorShare(rate)],
      [isShared ? "In flight, shared" : "In flight", outOf(backend.inflight, backend.max_inflight)],
      ["Copies", backend.unread ? NONE : outOf(backend.functions, backend.max_functions)],
      ["Probe", backend.probe_ms === null ? NONE : duration(backend.probe_ms)],
    ];
    redraw(this.#facts, facts, () =>
      facts.map(([term, value]) => element("div", element("dt", term), element("dd", value))),
    );
  }
}

/** @type {Card[]} */
let cards = [];

/** @param {Status} status @param {Traffic} traffic @param {number} now */
export function showBackends({ backends, is_tenant }, traffic, now) {
  const names = backends.map(({ name }) => name);
  const container = byId("backends");
  container.classList.toggle("many", names.length > ROOMY);
  redraw(container, names, () => {
    cards = names.map((name) => new Card(name));
    return cards.map(({ root }, index) => coloured(root, index, names.length));
  });
  // Call rates share one scale, so that the cards can be compared at a glance.
  const everySample = names.flatMap((name) => traffic.samples(name));
  const topRate = ceiling(everySample, "calls");
  const rates = traffic.ofAttempts();
  backends.forEach((backend, index) => {
    const [card, rate] = [cards[index], rates?.get(backend.name)];
    card.describe(backend);
    card.plot(traffic.samples(backend.name), rate, topRate, now);
    card.count(backend, rate, is_tenant);
  });
  showSplit(names, rates);
}

/** @param {string[]} names @param {?Map<string, Rate>} rates */
function showSplit(names, rates) {
  const bar = byId("split");
  redraw(bar, names, () => names.map((_, index) => coloured(element("span"), index, names.length)));
  const calls = names.map((name) => rates?.get(name)?.calls ?? 0);
  const total = calls.reduce((sum, rate) => sum + rate, 0);
  const labels = [...shortNames(names).values()].map((name, index) => {
    const share = total && (100 * calls[index]) / total;
    const label = share ? `${name} ${share < 1 ? "<1" : Math.round(share)}%` : "";
    const part = /** @type {HTMLElement} */ (bar.children[index]);
    part.style.flexGrow = `${share}`;
    part.title = label;
    setText(part, share < LABELLED ? "" : label);
    return label;
  });
  bar.dataset.note = total ? "" : rates ? "No calls" : "Measuring…";
  bar.ariaLabel = bar.dataset.note || `Calls go to ${labels.filter(Boolean).join(", ")}`;
}
