// Functions by backends. Only the rows in view exist, so the number of functions hardly matters.

import { byId, element, redraw, withAttributes } from "./dom.js";
import { counted } from "./format.js";
import { same, select, selected } from "./selection.js";
import { badge } from "./states.js";

/** @import { Copy, Listed } from "./report.js" */

const ROW_PX = 34;

/** Rows kept beyond each edge, so that scrolling shows no blanks. */
const SPARE_ROWS = 6;

/** With narrower columns than this, a cell shows its sign without the word. */
const WORDY_PX = 140;
const NAME_PX = 260;

/** @param {Copy | undefined} copy */
function cell(copy) {
  if (!copy) return withAttributes(element("div.absent"), { role: "gridcell" });
  const { backend, state, available, replicas } = copy;
  const ratio = replicas > 0 && element("span.replicas", `${available}/${replicas}`);
  const title = `${backend}: ${state}, ${available} of ${counted(replicas, "replica")} available`;
  return withAttributes(element("div", badge(state), ratio), { role: "gridcell", title });
}

export class Grid {
  root = byId("grid");
  #body = byId("grid-rows");
  /** @type {string[]} */
  #backends = [];
  /** @type {Listed[]} */
  #functions = [];
  /** The rows that exist, by index. @type {Map<number, HTMLElement>} */
  #rows = new Map();
  /** The index of the row that the keyboard is on. */
  #cursor = 0;

  constructor() {
    this.root.style.setProperty("--row", `${ROW_PX}px`);
    this.root.style.setProperty("--name", `${NAME_PX}px`);
    this.root.addEventListener("scroll", () => this.#draw(), { passive: true });
    this.root.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#draw()).observe(this.root);
    addEventListener("hashchange", () => {
      this.#moveTo(this.#functions.findIndex((listed) => same(listed, selected())));
      this.#draw();
    });
  }

  /** @param {string[]} backends */
  setBackends(backends) {
    redraw(byId("grid-head"), backends, () => {
      this.#backends = backends;
      this.root.style.setProperty("--backends", `${backends.length}`);
      this.#rebuild();
      return ["Function", ...backends].map((title) =>
        withAttributes(element("div", element("span", title)), { role: "columnheader", title }),
      );
    });
  }

  /** Keeps the cursor on its function. @param {Listed[]} functions */
  setFunctions(functions) {
    const current = this.#functions[this.#cursor];
    const index = functions.findIndex((listed) => same(listed, current));
    this.#cursor = Math.max(index, 0);
    this.#functions = functions;
    this.#body.style.height = `${functions.length * ROW_PX}px`;
    this.root.ariaRowCount = `${functions.length + 1}`;
    this.#rebuild();
  }

  rewind() {
    this.#cursor = 0;
    this.root.scrollTop = 0;
    this.#draw();
  }

  /** Selects the function under the cursor. */
  open() {
    const listed = this.#functions[this.#cursor];
    if (listed) select(listed);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const page = Math.max(1, Math.floor(this.#viewPx() / ROW_PX));
    const last = this.#functions.length - 1;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const step = { ...steps, Home: -last, End: last }[event.key];
    if (step !== undefined) this.#moveTo(Math.max(0, Math.min(this.#cursor + step, last)));
    else if (event.key === "Enter" || event.key === " ") this.open();
    else return;
    event.preventDefault();
    this.#draw();
  }

  /** @param {number} index */
  #moveTo(index) {
    if (index < 0) return;
    this.#cursor = index;
    const top = index * ROW_PX;
    const lowest = top + ROW_PX - this.#viewPx();
    this.root.scrollTop = Math.min(top, Math.max(this.root.scrollTop, lowest));
  }

  #viewPx() {
    return this.root.clientHeight - byId("grid-head").offsetHeight;
  }

  #rebuild() {
    this.#rows.clear();
    this.#body.replaceChildren();
    this.#draw();
  }

  #draw() {
    const { scrollTop, clientHeight, clientWidth } = this.root;
    this.root.classList.toggle("dense", clientWidth - NAME_PX < this.#backends.length * WORDY_PX);
    const first = Math.max(0, Math.floor(scrollTop / ROW_PX) - SPARE_ROWS);
    const below = Math.ceil((scrollTop + clientHeight) / ROW_PX) + SPARE_ROWS;
    const end = Math.min(this.#functions.length, below);

    for (const [index, row] of this.#rows) {
      if (index >= first && index < end) continue;
      row.remove();
      this.#rows.delete(index);
    }
    const chosen = selected();
    /** @type {?HTMLElement} */
    let next = null;
    // Backwards, so that each new row can go before its successor and keep the reading order.
    for (let index = end - 1; index >= first; index--) {
      /** @type {HTMLElement} */
      const row = this.#rows.get(index) ?? this.#body.insertBefore(this.#row(index), next);
      this.#rows.set(index, row);
      row.classList.toggle("cursor", index === this.#cursor);
      row.ariaSelected = `${same(this.#functions[index], chosen)}`;
      next = row;
    }
    const active = this.#rows.get(this.#cursor);
    if (active) this.root.setAttribute("aria-activedescendant", active.id);
    else this.root.removeAttribute("aria-activedescendant");
  }

  /** @param {number} index */
  #row(index) {
    const listed = this.#functions[index];
    const { name, namespace, revisions, copies } = listed;
    const heading = element(
      "div",
      element("span.name", element("strong", name), element("span.quiet", `.${namespace}`)),
      revisions > 0 && element("span.tag", `${revisions} rev`),
    );
    withAttributes(heading, { role: "rowheader", title: `${name}.${namespace}` });
    const cells = this.#backends.map((name) => cell(copies.find((copy) => copy.backend === name)));
    const row = element("div.row", heading, ...cells);
    row.style.top = `${index * ROW_PX}px`;
    row.addEventListener("click", () => select(listed));
    return withAttributes(row, { role: "row", id: `row-${index}`, "aria-rowindex": index + 2 });
  }
}
