import { button, h, input, show } from "./dom.js";

const NOTICE_MILLISECONDS = 5000;

export function notify(text) {
  const notice = h("p", {}, text);
  show(document.getElementById("notices"), notice);
  setTimeout(() => notice.remove(), NOTICE_MILLISECONDS);
}

export function focusPage() {
  const places = ["dialog[open] button", "[role=listbox]", "h1"].map((selector) => document.querySelector(selector));
  places.find(Boolean)?.focus({ preventScroll: true });
}

/** With `isLight`, a click beside it closes it. */
export function open(kind, label, content, { isLight = false } = {}) {
  const onclose = () => {
    dialog.remove();
    // What had the focus before may have been drawn again meanwhile.
    if (document.activeElement === document.body) focusPage();
  };
  const dialog = h("dialog", { class: kind, "aria-label": label, onclose }, content);
  if (isLight) dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const closeAll = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/** A form that stays open, and shows the error, until `act` succeeds. `act` may return what happens next. */
export function ask({ title, body, verb = "Save", isDangerous, isWide, staysOpen, act }) {
  const error = h("p", { class: "error", role: "alert" });
  const submit = h("button", { class: isDangerous ? "danger solid" : "primary" }, verb);
  const cancelled = new AbortController();
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    error.textContent = "";
    try {
      const next = await act(Object.fromEntries(new FormData(event.target)), cancelled.signal);
      submit.disabled = !staysOpen;
      if (staysOpen) submit.focus();
      else dialog.close();
      if (typeof next === "function") next();
    } catch (failure) {
      error.textContent = failure.message;
      submit.disabled = false;
      (dialog.querySelector("textarea, input") ?? submit).focus();
      error.scrollIntoView({ block: "nearest" });
    }
  };
  const dialog = open(isWide ? "prompt wide" : "prompt", title, h("form", { onsubmit },
    h("h2", {}, title), body, error, h("footer", {}, button(staysOpen ? "Close" : "Cancel", () => dialog.close()), submit)));
  dialog.addEventListener("close", () => cancelled.abort());
}

/** Asks before a step that needs nothing but a yes. */
export const confirm = ({ text, act, ...rest }) => ask({ isDangerous: true, body: h("p", {}, text), act: () => act(), ...rest });

export function tell(title, ...body) {
  const dialog = open("prompt", title, h("div", {},
    h("h2", {}, title), body, h("footer", {}, button("Done", () => dialog.close(), { kind: "primary" }))));
}

/** Does what needs no question, and says so if it fails. */
export const attempt = (work) => work().catch((failure) => tell("That didn’t work", h("p", { class: "error", role: "alert" }, failure.message)));

/** Shows texts that are meant to be copied, each by its label. */
export function reveal(title, note, texts) {
  const copyable = ([label, text]) => {
    const box = input({ readonly: true, value: text, class: "code", "aria-label": label, onfocus: () => box.select() });
    const copy = button("Copy", () => {
      box.select();
      // The Clipboard API needs HTTPS, and a permission that a sandbox can't have.
      if (document.execCommand("copy")) copy.textContent = "Copied";
    });
    return h("div", { class: "field" }, h("span", {}, label), h("div", { class: "copy" }, box, copy));
  };
  tell(title, h("p", {}, note), Object.entries(texts).map(copyable));
}

/** A button that offers more steps. Each is a label, what it does, and perhaps a class. */
export function menu(title, steps) {
  const offered = steps.filter(Boolean);
  const onclick = () => {
    const items = offered.map(([label, act, kind = ""]) => button(label, () => {
      dialog.close();
      act();
    }, { kind: `quiet ${kind}` }));
    const onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      items.at((items.indexOf(document.activeElement) + step) % items.length).focus();
    };
    const dialog = open("menu", title, h("div", { onkeydown }, items), { isLight: true });
    const { right, top, bottom } = opener.getBoundingClientRect();
    const fitsBelow = bottom + dialog.offsetHeight + 8 < innerHeight;
    dialog.style.left = `${Math.max(8, right - dialog.offsetWidth)}px`;
    dialog.style.top = `${fitsBelow ? bottom + 4 : Math.max(8, top - dialog.offsetHeight - 4)}px`;
  };
  const opener = button(null, onclick, { kind: "quiet", symbol: "more", title });
  opener.setAttribute("aria-haspopup", "dialog");
  return offered.length > 0 && opener;
}
