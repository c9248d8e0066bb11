// Functions by backends. Only the rows in view exist, so the number of functions hardly matters.

import { same, select, selected } from "./address.js";
import { byId, element, redraw, redrawCells, withAttributes } from "./dom.js";
import { shortNames } from "./format.js";
import { cellsOf } from "./row.js";

/** @import { Entry } from "./catalogue.js" */

/** Rows kept beyond each edge, so that scrolling shows no blanks. */
const SPARE_ROWS = 6;

/** What the name and the rates need. */
const NAME_PX = 460;

/** The first whose columns fit is used: a sign and a word for each backend, a sign, or one cell. */
const LAYOUTS = [
  { name: "wordy", cellPx: 150, rowPx: 36 },
  { name: "dense", cellPx: 32, rowPx: 36 },
  { name: "summed", cellPx: 0, rowPx: 36 },
];

/** A phone's, with the name on a line of its own. */
const STACKED = { name: "stacked", cellPx: 0, rowPx: 62 };
const STACKED_BELOW_PX = 620;

export class Grid {
  root = byId("grid");
  #body = byId("grid-rows");
  #layout = LAYOUTS[0];
  /** @type {Map<string, string>} */
  #labels = new Map();
  /** @type {Entry[]} */
  #functions = [];
  /** The rows that exist, by index. @type {Map<number, HTMLElement>} */
  #rows = new Map();
  /** The index of the row that the keyboard is on. */
  #cursor = 0;

  constructor() {
    this.root.addEventListener("scroll", () => this.#draw(), { passive: true });
    this.root.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#draw()).observe(this.root);
    addEventListener("hashchange", () => {
      this.#reveal();
      // The panel takes room from the cards above, which then push the grid down.
      requestAnimationFrame(() => {
        if (document.activeElement === this.root) this.root.scrollIntoView({ block: "nearest" });
      });
    });
  }

  /** @param {string[]} backends */
  setBackends(backends) {
    this.#labels = shortNames(backends);
    this.#draw();
  }

  /** Keeps the cursor on its function. @param {Entry[]} functions */
  setFunctions(functions) {
    const current = this.#functions[this.#cursor];
    this.#cursor = Math.max(
      functions.findIndex((entry) => same(entry, current)),
      0,
    );
    this.#functions = functions;
    this.root.ariaRowCount = `${functions.length + 1}`;
    this.#draw();
    if (!current) this.#reveal();
  }

  rewind() {
    this.#cursor = 0;
    this.root.scrollTop = 0;
    this.#draw();
  }

  /** Selects the function under the cursor. */
  open() {
    const entry = this.#functions[this.#cursor];
    if (entry) select(entry);
  }

  #reveal() {
    const chosen = selected();
    this.#moveTo(this.#functions.findIndex((entry) => same(entry, chosen)));
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const page = Math.max(1, Math.floor(this.#viewPx() / this.#layout.rowPx));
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
    const top = index * this.#layout.rowPx;
    const lowest = top + this.#layout.rowPx - this.#viewPx();
    this.root.scrollTop = Math.min(top, Math.max(this.root.scrollTop, lowest));
  }

  #viewPx() {
    return this.root.clientHeight - byId("grid-head").offsetHeight;
  }

  #arrange() {
    const [width, columns] = [this.root.offsetWidth, this.#labels.size];
    const fitting = LAYOUTS.find(({ cellPx }) => NAME_PX + columns * cellPx <= width);
    const before = this.#layout;
    this.#layout = (width >= STACKED_BELOW_PX && fitting) || STACKED;
    const { name, cellPx, rowPx } = this.#layout;
    this.root.dataset.layout = name;
    this.root.style.setProperty("--row", `${rowPx}px`);
    this.root.style.setProperty("--cell", `${cellPx}px`);
    this.root.style.setProperty("--backends", `${columns}`);
    this.#body.style.height = `${this.#functions.length * rowPx}px`;

    /** @param {string} selector @param {string} label */
    const head = (selector, label, title = label) =>
      withAttributes(element(selector, element("span", label)), { role: "columnheader", title });
    redraw(byId("grid-head"), [name, [...this.#labels]], () => [
      head("div", "Function"),
      head("div.rate", "Calls/s"),
      head("div.errors", "Errors"),
      ...(cellPx
        ? [...this.#labels].map(([backend, label]) => head("div.copy", label, backend))
        : [head("div.summary", "Worst copy")]),
    ]);
    if (this.#layout !== before) this.#moveTo(this.#cursor);
  }

  #draw() {
    this.#arrange();
    const { scrollTop, clientHeight } = this.root;
    const { cellPx, rowPx } = this.#layout;
    const first = Math.max(0, Math.floor(scrollTop / rowPx) - SPARE_ROWS);
    const below = Math.ceil((scrollTop + clientHeight) / rowPx) + SPARE_ROWS;
    const end = Math.min(this.#functions.length, below);

    for (const [index, row] of this.#rows) {
      if (index >= first && index < end) continue;
      row.remove();
      this.#rows.delete(index);
    }
    const chosen = selected();
    const columns = [cellPx, ...this.#labels.keys()];
    /** @type {?HTMLElement} */
    let next = null;
    // Backwards, so that each new row can go before its successor and keep the reading order.
    for (let index = end - 1; index >= first; index--) {
      const entry = this.#functions[index];
      /** @type {HTMLElement} */
      const row = this.#rows.get(index) ?? this.#body.insertBefore(this.#emptyRow(index), next);
      this.#rows.set(index, row);
      redrawCells(row, [entry, columns], () => cellsOf(entry, this.#labels, cellPx === 0));
      row.style.top = `${index * rowPx}px`;
      row.classList.toggle("cursor", index === this.#cursor);
      row.ariaSelected = `${same(entry, chosen)}`;
      next = row;
    }
    const active = this.#rows.get(this.#cursor);
    if (active) this.root.setAttribute("aria-activedescendant", active.id);
    else this.root.removeAttribute("aria-activedescendant");
  }

  /** @param {number} index */
  #emptyRow(index) {
    const row = element("div.row");
    row.addEventListener("click", () => select(this.#functions[index]));
    return withAttributes(row, { role: "row", id: `row-${index}`, "aria-rowindex": index + 2 });
  }
}
