// The frame around every page. A page is a function of its parameters, and of a signal that it is left.

import { containersPage } from "./containers.js";
import { closeAll } from "./dialogs.js";
import { disksPage } from "./disks.js";
import { button, h, icon, named, show } from "./dom.js";
import { objectsPage } from "./objects.js";
import { overviewPage } from "./overview.js";
import { currentRoute, linkTo } from "./routes.js";
import { begin, isArriving, session, signOut } from "./session.js";
import { signInPage } from "./sign-in.js";
import { tray } from "./uploads.js";
import { usersPage } from "./users.js";

const filesPage = ({ account = session.account, container, prefix = "" }, signal) =>
  container ? objectsPage({ account, container }, prefix, signal) : containersPage({ account }, signal);

const PAGES = [
  { name: "overview", title: "Overview", symbol: "overview", render: overviewPage, isForAdmins: true },
  { name: "files", title: "Containers", symbol: "container", render: filesPage },
  { name: "disks", title: "Disks", symbol: "disk", render: disksPage, isForAdmins: true },
  { name: "users", title: "Users", symbol: "users", render: usersPage, isForAdmins: true },
];

const app = document.getElementById("app");
let leaving = new AbortController();

function render(reason) {
  leaving.abort();
  leaving = new AbortController();
  closeAll();
  if (!session) {
    document.title = "Sign in · Apus";
    show(app, signInPage(reason)).querySelector("input").focus();
    return;
  }
  const route = currentRoute();
  const pages = PAGES.filter((page) => session.is_admin || !page.isForAdmins);
  const current = pages.find((page) => page.name === route.page) ?? pages[0];
  document.title = `${route.parameters.container ?? current.title} · Apus`;
  const main = h("main", { class: current.name }, current.render(route.parameters, leaving.signal));
  show(app, h("div", { class: "frame" }, sidebar(pages, current), main, tray));
  (main.querySelector("[role=listbox]") ?? main.querySelector("h1")).focus({ preventScroll: true });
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
// A file that is dropped beside its target would otherwise replace the console.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
if (isArriving) begin(session.token);
else render();
