// The frame around every page. A page is a function of its parameters, and of a signal that it is left.

import { containersPage } from "./containers.js";
import { closeAll, focusPage } from "./dialogs.js";
import { disksPage } from "./disks.js";
import { button, h, icon, named, show } from "./dom.js";
import { keysPage } from "./keys.js";
import { objectsPage } from "./objects.js";
import { overviewPage } from "./overview.js";
import { currentRoute, linkTo } from "./routes.js";
import { choices } from "./server.js";
import { begin, isArriving, session } from "./session.js";
import { settingsPage } from "./settings.js";
import { signInPage, signOut } from "./sign-in.js";
import { storagePage } from "./storage.js";
import { tray } from "./uploads.js";
import { usersPage } from "./users.js";

function filesPage({ account = session.account, container, prefix = "", view }, signal) {
  if (!container) return containersPage({ account }, signal);
  if (view === "settings") return settingsPage({ account, container });
  return objectsPage({ account, container }, { prefix, showsVersions: view === "versions" }, signal);
}

const forAdmins = () => session.is_admin;
const forOwners = () => session.is_admin || session.is_owner;
const PAGES = [
  { name: "overview", title: "Overview", symbol: "overview", render: overviewPage, isOffered: forAdmins },
  { name: "files", title: "Containers", symbol: "container", render: filesPage, isOffered: () => true },
  { name: "keys", title: "Keys", symbol: "key", render: keysPage, isOffered: () => session.has_keys || forOwners() },
  { name: "users", title: "Users", symbol: "users", render: usersPage, isOffered: forOwners },
  { name: "storage", title: "Storage", symbol: "layers", render: storagePage, isOffered: forAdmins },
  { name: "disks", title: "Disks", symbol: "disk", render: disksPage, isOffered: forAdmins },
];

const app = document.getElementById("app");
let leaving = new AbortController();

function render(reason) {
  leaving.abort();
  leaving = new AbortController();
  closeAll();
  if (!session) {
    document.title = "Sign in · Apus";
    show(app, signInPage(reason), tray).querySelector("input").focus();
    return;
  }
  const route = currentRoute();
  const pages = PAGES.filter((page) => page.isOffered());
  const current = pages.find((page) => page.name === route.page) ?? pages[0];
  document.title = `${route.parameters.container ?? current.title} · Apus`;
  const main = h("main", { class: current.name }, current.render(route.parameters, leaving.signal));
  show(app, h("div", { class: "frame" }, sidebar(pages, current), main), tray);
  focusPage();
}

function sidebar(pages, current) {
  const link = (page) =>
    h("a", { href: linkTo(page.name), "aria-current": page === current && "page" }, icon(page.symbol), page.title);
  return h("aside", { class: "sidebar" },
    h("div", { class: "brand" }, h("img", { src: "logo.svg", alt: "" }), "Apus"),
    h("nav", { "aria-label": "Pages" }, pages.map(link)),
    h("div", { class: "whoami" }, named(session.user),
      button(null, signOut, { kind: "quiet", symbol: "leave", title: "Sign out" })));
}

addEventListener("hashchange", () => render());
addEventListener("session", (event) => render(event.detail));
// Any call shows whether another tab has signed out meanwhile.
document.addEventListener("visibilitychange", () => session && !document.hidden && choices(session.account).catch(() => null));
// A file that is dropped beside its target would otherwise replace the console.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
if (isArriving) begin(session);
else render();
