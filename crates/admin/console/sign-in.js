import { ask, confirm } from "./dialogs.js";
import { field, h, input } from "./dom.js";
import { counted } from "./format.js";
import { admin, sentence } from "./server.js";
import { begin, leave, ways } from "./session.js";
import { cancelUploads, unfinishedUploads } from "./uploads.js";

export function signOut() {
  const end = () => admin("DELETE", "session").then(leave, (failure) => failure.status === 401 ? leave() : ask({
    title: "The session could not be ended", verb: "Leave anyway", isDangerous: true, act: () => leave,
    body: [h("p", { class: "error", role: "alert" }, failure.message),
      h("p", {}, "If you leave, this browser forgets the session. Its token stays valid until it expires, or the key is changed.")],
  }));
  const left = unfinishedUploads();
  if (!left) return end();
  return confirm({ title: "Sign out?", verb: "Sign out", text: `This cancels ${counted(left, "upload")}.`, act: () => cancelUploads().then(() => end) });
}

export function signInPage(reason) {
  const error = h("p", { class: "error", role: "alert" }, reason ?? (ways.refusal && sentence(ways.refusal)));
  const onsubmit = async (event) => {
    event.preventDefault();
    error.textContent = "";
    const { user, key, domain } = Object.fromEntries(new FormData(event.target));
    try {
      begin(await admin("POST", "session", { user: user.trim(), key: key.trim(), domain: domain?.trim() }));
    } catch (failure) {
      error.textContent = failure.message;
    }
  };
  return h("main", { class: "sign-in" }, h("form", { class: "card", onsubmit },
    h("img", { src: "logo.svg", alt: "" }),
    h("h1", {}, "Sign in to Apus"),
    field("User", input({ name: "user", required: true, placeholder: "account:user", autocomplete: "username" }),
      "Or an access key, with its secret below."),
    field("Key", input({ name: "key", type: "password", required: true, autocomplete: "current-password" })),
    ways.has_keystone && field("Keystone domain", input({ name: "domain", placeholder: "Default" }),
      "Keystone’s users sign in as project:user, with their password."),
    error,
    h("button", { class: "primary" }, "Sign in"),
    ways.providers.map((name) => h("a", { class: "provider", href: `sign-in/${name}` }, `Continue with ${name}`))));
}
