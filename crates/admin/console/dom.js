// Builds elements. Text only ever becomes text nodes, and the page's policy forbids parsing any as HTML.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, children);
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces an element's children. Null and false are left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const CONTROLS = "a[href], button, input, select";

/** As `show`, and if the focus was inside, it stays on the control in the same position. */
export function refresh(element, ...children) {
  const position = [...element.querySelectorAll(CONTROLS)].indexOf(document.activeElement);
  show(element, children);
  if (position < 0) return;
  const controls = element.querySelectorAll(CONTROLS);
  (controls[Math.min(position, controls.length - 1)] ?? document.querySelector("h1"))?.focus({ preventScroll: true });
}

/** For what is polled: a click or a selection of text isn't lost unless there is something new to see. */
export function refreshIfChanged(element, ...children) {
  const fresh = show(element.cloneNode(), children);
  if (!fresh.isEqualNode(element)) refresh(element, [...fresh.childNodes]);
}

/** Posts a form, which is the one way to have the browser itself take an answer. */
export function submit(action, fields, { stays = false } = {}) {
  if (stays) dispatchEvent(new Event("staying"));
  const form = h("form", { method: "post", action, hidden: true },
    Object.entries(fields).map(([name, value]) => h("input", { type: "hidden", name, value })));
  document.body.append(form);
  form.submit();
  form.remove();
}

export const icon = (name) =>
  svg("svg", { class: `icon ${name}-icon`, "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

/** A user's text, which can't reorder what stands beside it. */
export const named = (text) => h("bdi", { class: "name", title: text }, text);

export const button = (label, onclick, { kind, symbol, title } = {}) =>
  h("button", { type: "button", class: kind, onclick, "aria-label": title, title }, symbol && icon(symbol), label);

/** The server marks commands with backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

export const muted = (...text) => h("span", { class: "muted" }, text);

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

export const field = (label, control, hint) =>
  h("div", { class: "field" }, h("label", {}, h("span", {}, label), control), hint && h("small", {}, hint));

export const input = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "none", spellcheck: "false", ...attributes });

export const number = (name, value, attributes) => input({ name, value, type: "number", min: 1, step: 1, ...attributes });

/** An option is a value and its label, or one text that is both. */
export const select = (name, options, chosen) =>
  h("select", { name }, options.map((option) => {
    const [value, label = value] = [option].flat();
    return h("option", { value, selected: value === chosen }, label);
  }));

export const choice = (name, label, checked, hint) => h("div", { class: "choice" },
  h("label", {}, h("input", { type: "checkbox", name, checked: Boolean(checked) }), label), hint && h("small", {}, hint));

export const textarea = (attributes, text) => h("textarea", { class: "code", rows: 14, spellcheck: "false", ...attributes }, text);

export const sideBySide = (...fields) => h("div", { class: "side-by-side" }, fields);

export function meter(share, label, tone = "") {
  const percent = Math.max(0, Math.min(1, share || 0)) * 100;
  const bar = h("span");
  bar.style.width = percent > 0 ? `max(${percent}%, 4px)` : "0";
  return h("div", { class: `meter ${tone}`, role: "progressbar", "aria-label": label, "aria-valuenow": Math.round(percent) }, bar);
}

export const fullness = (share, label) => meter(share, label, share >= 0.95 ? "bad" : share >= 0.85 ? "warn" : "");

export const facts = (pairs) =>
  h("dl", { class: "facts" }, pairs.filter(([, value]) => value != null).map(([term, value]) =>
    h("div", {}, h("dt", {}, term), h("dd", {}, value))));

export const emptiness = (symbol, title, ...rest) =>
  h("div", { class: "emptiness" }, icon(symbol), h("h2", {}, title), rest);

export const subheading = (title, note, ...actions) => h("header", { class: "subheading" },
  h("div", {}, h("h2", {}, title), h("p", { class: "muted" }, note)), h("div", { class: "actions" }, actions));

export const crumbs = (links) =>
  h("nav", { class: "crumbs", "aria-label": "Pages above" }, links.map(([label, href]) => h("a", { href }, named(label))));

export const searchBox = (label, oninput) =>
  h("div", { class: "search" }, icon("search"), input({ type: "search", placeholder: `${label}…`, "aria-label": label, oninput }));

export const heading = (title, ...actions) =>
  h("header", { class: "heading" }, h("h1", { tabindex: -1 }, title), h("div", { class: "actions" }, actions));
