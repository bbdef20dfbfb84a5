import { field, h, input } from "./dom.js";
import { admin } from "./server.js";
import { begin, ways } from "./session.js";

export function signInPage(reason) {
  const error = h("p", { class: "error", role: "alert" }, reason ?? ways.refusal);
  const onsubmit = async (event) => {
    event.preventDefault();
    error.textContent = "";
    const { user, key, domain } = Object.fromEntries(new FormData(event.target));
    try {
      begin((await admin("POST", "session", { user: user.trim(), key: key.trim(), domain: domain?.trim() })).token);
    } catch (failure) {
      error.textContent = failure.message;
    }
  };
  return h("main", { class: "sign-in" }, h("form", { class: "card", onsubmit },
    h("img", { src: "logo.svg", alt: "" }),
    h("h1", {}, "Sign in to Apus"),
    field("User", input({ name: "user", required: true, placeholder: "account:user", autocomplete: "username" })),
    field("Key", input({ name: "key", type: "password", required: true, autocomplete: "current-password" })),
    ways.has_keystone && field("Keystone domain", input({ name: "domain", placeholder: "Default" }),
      "Keystone's users sign in as project:user, with their password."),
    error,
    h("button", { class: "primary" }, "Sign in"),
    ways.providers.map((name) => h("a", { class: "provider", href: `sign-in/${name}` }, `Continue with ${name}`))));
}
