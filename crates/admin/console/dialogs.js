import { button, h, input, show } from "./dom.js";

const NOTICE_MILLISECONDS = 5000;

export function notify(text) {
  const notice = h("p", {}, text);
  show(document.getElementById("notices"), notice);
  setTimeout(() => notice.remove(), NOTICE_MILLISECONDS);
}

export function open(kind, label, ...content) {
  const dialog = h("dialog", { class: kind, "aria-label": label, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const closeAll = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/** A form that stays open, and shows the error, until `act` succeeds. `act` may return what happens next. */
export function ask({ title, body, verb, isDangerous, act }) {
  const error = h("p", { class: "error", role: "alert" });
  const submit = h("button", { class: isDangerous ? "danger solid" : "primary" }, verb);
  const cancelled = new AbortController();
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    error.textContent = "";
    try {
      const next = await act(Object.fromEntries(new FormData(event.target)), cancelled.signal);
      dialog.close();
      next?.();
    } catch (failure) {
      error.textContent = failure.message;
      submit.disabled = false;
      (dialog.querySelector("input") ?? submit).focus();
    }
  };
  const dialog = open("prompt", title, h("form", { onsubmit },
    h("h2", {}, title), body, error, h("footer", {}, button("Cancel", () => dialog.close()), submit)));
  dialog.addEventListener("close", () => cancelled.abort());
}

/** Shows a text that is meant to be copied. */
export function reveal({ title, label, text, note }) {
  const box = input({ readonly: true, value: text, class: "code", "aria-label": label, onfocus: () => box.select() });
  const copy = button("Copy", () => {
    box.select();
    // The Clipboard API needs HTTPS, and a permission that a sandbox can't have.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  });
  const dialog = open("prompt", title, h("div", {},
    h("h2", {}, title), h("p", {}, note), h("div", { class: "copy" }, box, copy),
    h("footer", {}, button("Done", () => dialog.close(), { kind: "primary" }))));
}
