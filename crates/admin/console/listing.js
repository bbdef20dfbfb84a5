// A listing of any length. Pages are fetched as they come into view, and only rows in view are elements.

import { button, emptiness, h, icon, input, named, show } from "./dom.js";
import { list } from "./server.js";

const ROW_PIXELS = 44;
const PAGE_ENTRIES = 1000;
const SPARE_ROWS = 10;
const FETCH_AHEAD_ROWS = 200;
const TYPING_MILLISECONDS = 150;

export const nameOf = (entry) => entry.subdir ?? entry.name;

export class Listing {
  entries = [];
  selected = new Set();
  #rows = new Map();
  #active = 0;
  #fetching;
  #isComplete = false;
  #isLoading = false;

  /** `describe` gives an entry's symbol, label and other cells. The listing loads at once. */
  constructor(options) {
    this.options = options;
    let typing;
    this.filter = input({
      type: "search", placeholder: "Names starting with…", "aria-label": "Names starting with",
      oninput: () => {
        clearTimeout(typing);
        typing = setTimeout(() => this.reload(), TYPING_MILLISECONDS);
      },
    });
    this.search = h("div", { class: "search" }, icon("search"), this.filter);
    this.canvas = h("div", { class: "canvas" });
    this.viewport = h("div", {
      class: "viewport", role: "listbox", tabindex: 0, "aria-label": options.label, "aria-multiselectable": "true",
      onscroll: () => this.#draw(), onkeydown: (event) => this.#press(event),
    }, this.canvas);
    this.message = h("div", { class: "message" });
    this.element = h("section", { class: "listing card" },
      h("div", { class: "row titles", "aria-hidden": "true" }, h("span"), options.columns.map((title) => h("span", {}, title))),
      this.viewport, this.message,
      h("footer", { class: "keys" }, [["↑ ↓", "move"], ["Enter", "open"], ["Space", "select"], ["Del", "delete"], ["/", "search"]]
        .map(([key, verb]) => h("span", {}, h("kbd", {}, key), verb))));
    new ResizeObserver(() => this.#draw()).observe(this.viewport);
    options.signal.addEventListener("abort", () => this.#fetching.abort());
    this.reload();
  }

  reload() {
    if (this.options.signal.aborted) return;
    this.#fetching?.abort();
    this.#fetching = new AbortController();
    this.#load(true);
  }

  async #load(isFirst) {
    const { place, prefix = "", query, onHeaders, onSelection, empty, failed } = this.options;
    const { signal } = this.#fetching;
    const marker = isFirst ? "" : nameOf(this.entries.at(-1));
    this.#isLoading = true;
    let page = { entries: [] };
    let failure;
    try {
      page = await list(place, { ...query, prefix: prefix + this.filter.value, marker, limit: PAGE_ENTRIES }, signal);
    } catch (error) {
      failure = error;
    }
    if (signal.aborted) return;
    if (isFirst) {
      this.entries = [];
      this.selected.clear();
      this.#rows.clear();
      this.#active = this.viewport.scrollTop = 0;
      show(this.canvas);
      onSelection();
    }
    this.entries.push(...page.entries);
    this.#isLoading = false;
    this.#isComplete = page.entries.length < PAGE_ENTRIES;
    if (failure) {
      const retry = button("Try again", () => this.#load(isFirst));
      show(this.message, failed?.(failure) || emptiness("warning", failure.message, retry));
    } else {
      onHeaders(page.headers);
      show(this.message, !this.entries.length && (this.filter.value ? emptiness("search", "No name starts with that") : empty));
    }
    this.canvas.style.height = `${this.entries.length * ROW_PIXELS}px`;
    this.#draw();
  }

  #draw() {
    const { scrollTop, clientHeight } = this.viewport;
    const first = Math.max(0, Math.floor(scrollTop / ROW_PIXELS) - SPARE_ROWS);
    const end = Math.min(this.entries.length, Math.ceil((scrollTop + clientHeight) / ROW_PIXELS) + SPARE_ROWS);
    const rows = new Map();
    for (let index = first; index < end; index++) {
      const row = this.#rows.get(index) ?? this.#row(index);
      row.setAttribute("aria-selected", this.selected.has(this.entries[index]));
      row.classList.toggle("active", index === this.#active);
      rows.set(index, row);
    }
    if (rows.size !== this.#rows.size || !this.#rows.has(first) || !this.#rows.has(end - 1)) show(this.canvas, [...rows.values()]);
    this.#rows = rows;
    this.viewport.setAttribute("aria-activedescendant", rows.has(this.#active) ? `row-${this.#active}` : "");
    if (!this.#isComplete && !this.#isLoading && end + FETCH_AHEAD_ROWS > this.entries.length) this.#load(false);
  }

  #row(index) {
    const entry = this.entries[index];
    const [symbol, label, ...cells] = this.options.describe(entry);
    const onclick = (event) => {
      this.#active = index;
      if (event.target.closest(".tick") || event.ctrlKey || event.metaKey) this.#toggle(entry);
      else this.options.onOpen(entry);
      this.#draw();
    };
    const row = h("div", { class: "row", role: "option", id: `row-${index}`, "aria-posinset": index + 1, "aria-setsize": -1, onclick },
      h("span", { class: "tick" }, icon("check")),
      h("span", { class: "label" }, icon(symbol), named(label)),
      cells.map((cell) => h("span", {}, cell)));
    row.style.top = `${index * ROW_PIXELS}px`;
    return row;
  }

  #toggle(entry) {
    if (!this.selected.delete(entry)) this.selected.add(entry);
    this.options.onSelection();
  }

  #moveTo(index) {
    this.#active = Math.max(0, Math.min(this.entries.length - 1, index));
    const top = this.#active * ROW_PIXELS;
    const { scrollTop, clientHeight } = this.viewport;
    this.viewport.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_PIXELS - clientHeight));
  }

  #press(event) {
    const entry = this.entries[this.#active];
    const page = Math.floor(this.viewport.clientHeight / ROW_PIXELS);
    const action = {
      ArrowDown: () => this.#moveTo(this.#active + 1),
      ArrowUp: () => this.#moveTo(this.#active - 1),
      PageDown: () => this.#moveTo(this.#active + page),
      PageUp: () => this.#moveTo(this.#active - page),
      Home: () => this.#moveTo(0),
      End: () => this.#moveTo(Infinity),
      Enter: () => entry && this.options.onOpen(entry),
      " ": () => entry && this.#toggle(entry),
      Delete: () => entry && this.options.onDelete(this.selected.size ? [...this.selected] : [entry]),
      Backspace: this.options.onUp,
      "/": () => this.filter.focus(),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
    this.#draw();
  }

  /** The button that deletes what is selected, if anything is. */
  deleteButton() {
    const onclick = () => this.options.onDelete([...this.selected]);
    return this.selected.size > 0 && button(`Delete ${this.selected.size}`, onclick, { kind: "danger", symbol: "delete" });
  }
}
