import { field, h, input } from "./dom.js";
import { admin } from "./server.js";
import { begin } from "./session.js";

export function signInPage(reason) {
  const error = h("p", { class: "error", role: "alert" }, reason);
  const onsubmit = async (event) => {
    event.preventDefault();
    error.textContent = "";
    const { user, key } = Object.fromEntries(new FormData(event.target));
    try {
      begin((await admin("POST", "session", { user: user.trim(), key: key.trim() })).token);
    } catch (failure) {
      error.textContent = failure.message;
    }
  };
  return h("main", { class: "sign-in" }, h("form", { class: "card", onsubmit },
    h("img", { src: "logo.svg", alt: "" }),
    h("h1", {}, "Sign in to Apus"),
    field("User", input({ name: "user", required: true, placeholder: "account:user", autocomplete: "username" })),
    field("Key", input({ name: "key", type: "password", required: true, autocomplete: "current-password" })),
    error,
    h("button", { class: "primary" }, "Sign in")));
}
