// A listing of any length. Pages are fetched as they come into view, and only rows in view are elements.

import { notify } from "./dialogs.js";
import { button, emptiness, h, icon, named, searchBox, show } from "./dom.js";
import { count } from "./format.js";
import { list } from "./server.js";

const ROW_PIXELS = 44;
const PAGE_ENTRIES = 1000;
const SPARE_ROWS = 10;
const FETCH_AHEAD_ROWS = 200;
const SELECTED_MAX = 50_000;
const TYPING_MILLISECONDS = 150;
const HINTS = [["↑ ↓", "move"], ["Enter", "open"], ["Space", "select"], ["Shift", "extend"], ["Ctrl A", "all"], ["Del", "delete"], ["/", "search"]];

export const nameOf = (entry) => entry.subdir ?? entry.name;
const keyOf = (entry) => entry && `${nameOf(entry)}\0${entry.version_id ?? ""}`;

/** The query for what follows an entry, or for the start. */
export const after = (entry) => entry && { marker: nameOf(entry), version_marker: entry.version_id };

/** Where each listing was when it was left, by what it lists. */
const places = new Map();

export class Listing {
  #entries = [];
  #selected = new Set();
  #rows = new Map();
  #active = 0;
  /** Where a range begins. */
  #anchor = 0;
  #fetching;
  #isComplete = false;
  #isLoading = false;
  /** The search that the entries are for. */
  #searched;

  /** `describe` gives an entry's symbol, label and other cells. The listing loads at once. */
  constructor(options) {
    this.options = options;
    let typing;
    this.search = searchBox("Names starting with", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.reload(), TYPING_MILLISECONDS);
    });
    this.filter = this.search.lastChild;
    this.filter.addEventListener("keydown", (event) => ["ArrowDown", "Enter"].includes(event.key) && this.viewport.focus());
    this.canvas = h("div", { class: "canvas" });
    this.viewport = h("div", {
      class: "viewport", role: "listbox", tabindex: 0, "aria-label": options.label, "aria-multiselectable": "true",
      onscroll: () => this.#draw(), onkeydown: (event) => this.#press(event),
    }, this.canvas);
    this.all = h("input", { type: "checkbox", "aria-label": "Select all", onchange: () => (this.all.checked ? this.#selectAll() : this.#select([])) });
    this.message = h("div", { class: "message" });
    /** Holds the button that deletes what is selected. */
    this.actions = h("span");
    this.element = h("section", { class: "listing card" },
      h("div", { class: "row titles" }, h("label", { class: "every" }, this.all), options.columns.map((title) => h("span", { "aria-hidden": "true" }, title))),
      this.viewport, this.message,
      h("footer", { class: "hints" }, HINTS.map(([key, verb]) => h("span", {}, h("kbd", {}, key), verb))));
    new ResizeObserver(() => this.#draw()).observe(this.viewport);

    const id = JSON.stringify([options.place, options.prefix, options.query]);
    options.signal.addEventListener("abort", () => {
      this.#fetching.abort();
      if (this.#searched != null) places.set(id, this.#place());
    });
    this.filter.value = places.get(id)?.searched ?? "";
    this.reload(places.get(id));
  }

  #place() {
    const { scrollTop } = this.viewport;
    const top = Math.floor(scrollTop / ROW_PIXELS);
    return {
      searched: this.#searched, length: this.#entries.length, scrollTop, top, topKey: keyOf(this.#entries[top]),
      active: this.#active, activeKey: keyOf(this.#entries[this.#active]),
    };
  }

  /** Lists again as far as before. The same names stay in view and selected, unless the search has changed. */
  async reload(remembered) {
    if (this.options.signal.aborted) return;
    this.#fetching?.abort();
    this.#fetching = new AbortController();
    const searched = this.filter.value;
    const isSame = searched === this.#searched;
    const entries = await this.#fetch([], searched, remembered?.length ?? (isSame ? this.#entries.length : 0), () => this.reload());
    if (!entries) return;
    const place = remembered ?? (isSame ? this.#place() : { scrollTop: 0, top: 0, active: 0 });
    const positions = new Map(entries.map((entry, index) => [keyOf(entry), index]));
    this.#searched = searched;
    this.#rows.clear();
    show(this.canvas);
    this.#take(entries);
    this.#anchor = this.#active = positions.get(place.activeKey) ?? Math.max(0, Math.min(place.active, entries.length - 1));
    this.viewport.scrollTop = place.scrollTop && place.scrollTop + ((positions.get(place.topKey) ?? place.top) - place.top) * ROW_PIXELS;
    this.#select([...this.#selected].filter((key) => isSame && positions.has(key)));
  }

  async #loadMore(wanted = 0) {
    this.#fetching.abort();
    this.#fetching = new AbortController();
    const entries = await this.#fetch(this.#entries, this.#searched, wanted, () => this.#loadMore());
    if (!entries) return false;
    this.#take(entries);
    this.#draw();
    return true;
  }

  /** Adds a page to `known`, and more until there are `wanted` entries. Gives nothing if it fails or is overtaken. */
  async #fetch(known, searched, wanted, retry) {
    const { place, prefix = "", query, onHeaders, empty, failed } = this.options;
    const { signal } = this.#fetching;
    let [entries, page] = [known, null];
    this.#isLoading = true;
    this.viewport.ariaBusy = "true";
    try {
      do {
        page = await list(place, { ...query, prefix: prefix + searched, ...after(entries.at(-1)), limit: PAGE_ENTRIES }, signal);
        entries = entries.concat(page.entries);
      } while (page.entries.length === PAGE_ENTRIES && entries.length < wanted);
    } catch (error) {
      if (!signal.aborted) show(this.message, failed?.(error) || emptiness("warning", error.message, button("Try again", retry)));
      return null;
    } finally {
      if (!signal.aborted) this.viewport.ariaBusy = null;
    }
    this.#isLoading = false;
    this.#isComplete = page.entries.length < PAGE_ENTRIES;
    onHeaders(page.headers);
    show(this.message, !entries.length && (searched ? emptiness("search", "No name starts with that") : empty()));
    return entries;
  }

  #take(entries) {
    this.#entries = entries;
    this.all.disabled = !entries.length;
    this.canvas.style.height = `${entries.length * ROW_PIXELS}px`;
  }

  #draw() {
    const { scrollTop, clientHeight } = this.viewport;
    const first = Math.max(0, Math.floor(scrollTop / ROW_PIXELS) - SPARE_ROWS);
    const end = Math.min(this.#entries.length, Math.ceil((scrollTop + clientHeight) / ROW_PIXELS) + SPARE_ROWS);
    const rows = new Map();
    for (let index = first; index < end; index++) {
      const row = this.#rows.get(index) ?? this.#row(index);
      row.setAttribute("aria-selected", this.#selected.has(keyOf(this.#entries[index])));
      row.classList.toggle("active", index === this.#active);
      rows.set(index, row);
    }
    if (rows.size !== this.#rows.size || !this.#rows.has(first) || !this.#rows.has(end - 1)) show(this.canvas, [...rows.values()]);
    this.#rows = rows;
    this.viewport.setAttribute("aria-activedescendant", rows.has(this.#active) ? `row-${this.#active}` : "");
    if (!this.#isComplete && !this.#isLoading && !this.options.signal.aborted && end + FETCH_AHEAD_ROWS > this.#entries.length) this.#loadMore();
  }

  #row(index) {
    const entry = this.#entries[index];
    const [symbol, label, ...cells] = this.options.describe(entry);
    const onclick = (event) => {
      this.#active = index;
      if (event.shiftKey) return this.#extend();
      if (event.target.closest(".tick") || event.ctrlKey || event.metaKey) return this.#toggle();
      ignoreSecondClick();
      this.#draw();
      return this.options.onOpen(entry);
    };
    const [text, ...badges] = [label].flat();
    const row = h("div", { class: "row", role: "option", id: `row-${index}`, "aria-posinset": index + 1, "aria-setsize": -1, onclick },
      h("span", { class: "tick" }, icon("check")),
      h("span", { class: "label" }, icon(symbol), named(text), badges),
      cells.map((cell) => h("span", {}, cell)));
    row.style.top = `${index * ROW_PIXELS}px`;
    return row;
  }

  #select(keys) {
    this.#selected = new Set(keys);
    const { size } = this.#selected;
    this.all.checked = size > 0 && size === this.#entries.length;
    this.all.indeterminate = size > 0 && !this.all.checked;
    show(this.actions, size > 0 && button(`Delete ${count(size)}`, () => this.#delete(), { kind: "danger", symbol: "delete" }));
    this.#draw();
  }

  #toggle() {
    const key = keyOf(this.#entries[this.#active]);
    if (!this.#selected.delete(key)) this.#selected.add(key);
    this.#anchor = this.#active;
    this.#select(this.#selected);
  }

  /** Selects from the anchor to the active row, in place of the range that reached to `former`. */
  #extend(former = this.#anchor) {
    const range = (end) => this.#entries.slice(Math.min(this.#anchor, end), Math.max(this.#anchor, end) + 1).map(keyOf);
    for (const key of range(former)) this.#selected.delete(key);
    this.#select([...this.#selected, ...range(this.#active)]);
  }

  async #selectAll() {
    // A reload that is under way keeps the selection.
    if (this.#searched == null || !(this.#isComplete || await this.#loadMore(SELECTED_MAX))) return;
    if (!this.#isComplete) notify(`The first ${count(this.#entries.length)} are selected.`);
    this.#select(this.#entries.map(keyOf));
  }

  #delete() {
    const selected = this.#entries.filter((entry) => this.#selected.has(keyOf(entry)));
    this.options.onDelete(selected.length ? selected : [this.#entries[this.#active]]);
  }

  #moveTo(index, isExtending) {
    const former = this.#active;
    this.#active = Math.max(0, Math.min(this.#entries.length - 1, index));
    const top = this.#active * ROW_PIXELS;
    const { scrollTop, clientHeight } = this.viewport;
    this.viewport.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_PIXELS - clientHeight));
    if (isExtending) this.#extend(former);
    else this.#anchor = this.#active;
  }

  #press(event) {
    const entry = this.#entries[this.#active];
    const page = Math.floor(this.viewport.clientHeight / ROW_PIXELS);
    const move = (index) => () => this.#moveTo(index, event.shiftKey);
    const actions = event.ctrlKey || event.metaKey ? { a: () => this.#selectAll() } : {
      ArrowDown: move(this.#active + 1),
      ArrowUp: move(this.#active - 1),
      PageDown: move(this.#active + page),
      PageUp: move(this.#active - page),
      Home: move(0),
      End: move(Infinity),
      Enter: () => entry && this.options.onOpen(entry),
      " ": () => entry && this.#toggle(),
      Escape: () => this.#select([]),
      Delete: () => entry && this.#delete(),
      Backspace: this.options.onUp,
      "/": () => this.filter.focus(),
    };
    const action = actions[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
    this.#draw();
  }
}

/** The first click of a double click has opened something, and the second would land on that. */
function ignoreSecondClick() {
  const done = new AbortController();
  const ignore = (event) => {
    if (event.type === "click" || event.detail < 2) done.abort();
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  };
  for (const type of ["mousedown", "click"]) addEventListener(type, ignore, { capture: true, signal: done.signal });
}
