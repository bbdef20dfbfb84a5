import { ask, notify, reveal } from "./dialogs.js";
import { badge, button, field, fullness, h, heading, input, named, select, show } from "./dom.js";
import { count, exactSize, moment, parseSize, size } from "./format.js";
import { linkTo } from "./routes.js";
import { admin } from "./server.js";
import { session } from "./session.js";

const ROLES = [
  [".admin", "Owner of its account"],
  ["", "Guest, with only what ACLs allow"],
  [".reseller_reader", "Reader of every account"],
  [".admin,.reseller_admin", "Admin of Apus and every account"],
];
const GROUPS = { ".admin": "Owner", ".reseller_admin": "Admin", ".reseller_reader": "Reader" };

export function usersPage() {
  const [users, accounts] = [h("div", { class: "card" }), h("div", { class: "card" })];
  const failIn = (card) => (error) => show(card, h("p", { class: "error", role: "alert" }, error.message));
  const loadUsers = () => admin("GET", "users").then((found) =>
    show(users, table(["User", "Groups", "Key set", ""], found.map((user) => userRow(user, loadUsers)))), failIn(users));
  const loadAccounts = (marker = "", rows = []) => admin("GET", `accounts?marker=${encodeURIComponent(marker)}`).then((page) => {
    rows.push(...page.accounts.map(accountRow));
    show(accounts,
      rows.length ? table(["Account", "Containers", "Objects", "Size", ""], rows) : h("p", { class: "muted" }, "An account appears with its first container."),
      page.next && h("p", {}, button("Show more", () => loadAccounts(page.next, rows))));
  }, failIn(accounts));
  loadUsers();
  loadAccounts();
  return [
    heading("Users", button("Add user", () => add(loadUsers), { kind: "primary", symbol: "add" })),
    users,
    h("header", { class: "subheading" }, h("h2", {}, "Accounts"), h("p", { class: "muted" }, "Usage and quotas")),
    accounts,
  ];
}

const table = (titles, rows) =>
  h("table", {}, h("thead", {}, h("tr", {}, titles.map((title) => h(title ? "th" : "td", {}, title)))), h("tbody", {}, rows));

/** A narrow screen stacks the cells, and shows these labels beside them. */
const cell = (label, ...content) => h("td", { "data-label": label }, h("div", {}, content));

function userRow(user, reload) {
  const groups = user.groups.map((group) => badge(Object.hasOwn(GROUPS, group) ? GROUPS[group] : group, group === ".reseller_admin" ? "accent" : ""));
  return h("tr", {},
    h("th", { scope: "row" }, named(user.name)),
    cell("Groups", groups.length ? groups : h("span", { class: "muted" }, "None")),
    cell("Key set", user.key_set ? moment(user.key_set) : h("span", { class: "muted" }, "In the settings")),
    h("td", { class: "controls" }, user.source === "catalog" && [
      button("Rotate key", () => rotate(user.name, reload), { kind: "quiet" }),
      button("Remove", () => remove(user.name, reload), { kind: "quiet danger" }),
    ]));
}

function accountRow(account) {
  const used = (amount, quota, format) => quota == null ? format(amount) : h("div", { class: "quota" },
    h("span", {}, format(amount), h("span", { class: "muted" }, ` of ${format(quota)}`)), fullness(amount / quota, "Share of the quota in use"));
  const edit = () => setQuota(account, (changed) => {
    const fresh = accountRow(changed);
    row.replaceChildren(...fresh.children);
    row.querySelector("button").focus();
  });
  const row = h("tr", {},
    h("th", { scope: "row" }, h("a", { href: linkTo("files", { account: account.name }) }, named(account.name))),
    cell("Containers", count(account.containers)),
    cell("Objects", used(account.objects, account.quota_objects, count)),
    cell("Size", h("div", {}, used(account.bytes, account.quota_bytes, size),
      account.unfinished_bytes ? h("div", { class: "muted" }, `${size(account.unfinished_bytes)} in unfinished uploads`) : "")),
    h("td", { class: "controls" }, button("Set quota", edit, { kind: "quiet" })));
  return row;
}

const userRoute = (name) => `users/${encodeURIComponent(name)}`;

const showKey = ({ name, key }) => reveal({
  title: `The key of ${name}`, label: "Key", text: key,
  note: "Copy it now: it is not shown again. For S3, the user is the access key and this is the secret.",
});

function add(reload) {
  ask({
    title: "Add user", verb: "Add",
    body: [
      field("Name", input({ name: "name", required: true, placeholder: "account:user" }), "Users with the same first part share an account."),
      field("Role", select("groups", ROLES)),
    ],
    act: async ({ name, groups }) => {
      const credentials = await admin("POST", "users", { name: name.trim(), groups: groups.split(",").filter(Boolean) });
      reload();
      return () => showKey(credentials);
    },
  });
}

function rotate(name, reload) {
  ask({
    title: `Rotate the key of ${name}?`, verb: "Rotate", isDangerous: true,
    body: h("p", {}, "The old key and its tokens stop working within seconds."),
    act: async () => {
      const credentials = await admin("POST", `${userRoute(name)}/key`);
      // One's own token has just ended, and being signed out would close the only view of the new key.
      if (name === session.user) Object.assign(session, await admin("POST", "session", { user: name, key: credentials.key }).catch(() => null));
      reload();
      return () => showKey(credentials);
    },
  });
}

function remove(name, reload) {
  ask({
    title: `Remove ${name}?`, verb: "Remove", isDangerous: true,
    body: h("p", {}, "Its key and tokens stop working within seconds. The account and its objects stay."),
    act: async () => {
      await admin("DELETE", userRoute(name));
      reload();
      notify(`Removed ${name}.`);
    },
  });
}

function setQuota(account, onChanged) {
  const limit = (text, parse, complaint) => {
    const number = text.trim() ? parse(text.trim()) : null;
    if (number != null && !(Number.isInteger(number) && number >= 0)) throw new Error(complaint);
    return number;
  };
  const bytes = account.quota_bytes == null ? "" : exactSize(account.quota_bytes);
  ask({
    title: `Quota of ${account.name}`, verb: "Save",
    body: [
      field("Size", input({ name: "bytes", value: bytes, placeholder: "No limit" }), "Such as 500 GiB or 2 TB."),
      field("Objects", input({ name: "objects", value: account.quota_objects, placeholder: "No limit", inputmode: "numeric" })),
    ],
    act: async (form) => {
      const changed = await admin("POST", `accounts/${encodeURIComponent(account.name)}/quota`, {
        bytes: limit(form.bytes, parseSize, "Write the size as in 500 GiB, or leave it empty."),
        objects: limit(form.objects, Number, "Write the objects as a whole number, or leave it empty."),
      });
      return () => onChanged(changed);
    },
  });
}
