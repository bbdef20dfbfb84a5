// Larger parts that several pages have: something that loads, a table, and a form's list of pairs.

import { button, h, input, refresh, searchBox, show } from "./dom.js";
import { count } from "./format.js";

const ROWS_AT_ONCE = 100;
const SEARCHED_FROM_ROWS = 10;

/** Fills `element` with what `load` gives, or with its error. `load` gets a function that does it all again. */
export function loading(element, load) {
  let latest = 0;
  const reload = async () => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await load(reload).catch((error) =>
      h("div", { class: "trouble" }, h("p", { class: "error", role: "alert" }, error.message), button("Try again", reload)));
    if (turn !== latest) return;
    refresh(element, content);
    element.ariaBusy = null;
  };
  show(element, h("p", { class: "muted waiting" }, "Loading…"));
  reload();
  return Object.assign(element, { reload });
}

/** A table that keeps its search when `draw` brings new items. `row` gives an item's name, its cells and its controls. */
export function table({ titles, row, textOf, empty }) {
  const [body, more] = [h("tbody"), h("p", { class: "more" })];
  let [items, shown] = [[], ROWS_AT_ONCE];
  const search = searchBox("Search", () => fill());
  const grid = h("table", {}, h("thead", {}, h("tr", {}, titles.map((title) => h("th", {}, title)), h("td", { class: "controls" }))), body);
  const line = (item) => {
    const [name, ...cells] = row(item);
    const controls = cells.pop();
    // A narrow screen stacks the cells, and shows these labels beside them.
    return h("tr", {}, h("th", { scope: "row" }, h("div", {}, name)),
      cells.map((cell, index) => h("td", { "data-label": titles[index + 1] }, h("div", {}, cell))), h("td", { class: "controls" }, controls));
  };
  const fill = () => {
    const wanted = search.lastChild.value.toLowerCase();
    const found = items.filter((item) => textOf(item).toLowerCase().includes(wanted));
    const showMore = () => {
      shown += ROWS_AT_ONCE;
      fill();
    };
    search.hidden = items.length < SEARCHED_FROM_ROWS && !wanted;
    refresh(body, found.slice(0, shown).map(line));
    refresh(more, found.length ? found.length > shown && button(`Show more of ${count(found.length)}`, showMore) : "Nothing matches.");
  };
  return (latest) => {
    items = latest;
    fill();
    return items.length ? [search, grid, more] : empty;
  };
}

/** Edits names and values. `read` gives those that have a name. */
export function pairsEditor(noun, pairs, title) {
  const list = h("ul", { class: "pairs" });
  const line = ([name, value]) => {
    const remove = () => {
      item.remove();
      add.focus();
    };
    const item = h("li", {},
      input({ value: name, placeholder: "Name", "aria-label": `Name of the ${noun}` }),
      input({ value, placeholder: "Value", "aria-label": `Value of the ${noun}` }),
      button(null, remove, { kind: "quiet", symbol: "close", title: `Remove the ${noun}` }));
    return item;
  };
  const add = button(`Add ${noun}`, () => list.appendChild(line(["", ""])).firstChild.focus(), { symbol: "add" });
  const read = () => {
    const all = [...list.children].map(({ children: [name, value] }) => [name.value.trim(), value.value]);
    if (all.some(([name, value]) => value && !name)) throw new Error(`Each ${noun} needs a name.`);
    return all.filter(([name]) => name);
  };
  return { element: h("div", { class: "field" }, title && h("span", {}, title), show(list, pairs.map(line)), h("div", {}, add)), read };
}
