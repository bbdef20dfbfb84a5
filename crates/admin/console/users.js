// Users and their rights. An account's owners see its own, and admins see all, with the accounts.

import { CALLERS_EXAMPLES, policyFields } from "./access.js";
import { accountsPart } from "./accounts.js";
import { ask, attempt, confirm, menu, notify, reveal } from "./dialogs.js";
import { badge, button, field, h, heading, input, muted, named, select, show, sideBySide } from "./dom.js";
import { moment } from "./format.js";
import { loading, table } from "./parts.js";
import { go } from "./routes.js";
import { admin, route, sentence } from "./server.js";
import { begin, session } from "./session.js";

const ROLES = [
  [".admin", "Owner of its account"],
  ["", "Member, with what policies and ACLs allow"],
  [".reseller_reader", "Reader of every account"],
  [".admin,.reseller_admin", "Admin of Apus and every account"],
];
const GROUPS = new Map([[".admin", "Owner"], [".reseller_admin", "Admin"], [".reseller_reader", "Reader"]]);
const ACTIONS = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:DeleteObjectVersion", "s3:ListBucket"];

/** The first part of the caller's name, which its account's users share. */
const ownAccount = () => session.user.split(":")[0];

export const manageableUsers = () => admin("GET", session.is_admin ? "users" : route`users?account=${ownAccount()}`);

export function usersPage() {
  const reload = () => [card, accounts?.card].forEach((part) => part?.reload());
  const draw = table({
    titles: ["User", "Groups", "Policies", "Key set"], textOf: (user) => user.name, row: (user) => row(user, reload),
    empty: h("p", { class: "muted" }, "There are no users yet."),
  });
  const card = loading(h("div", { class: "card" }), async () => draw(await manageableUsers()));
  const accounts = session.is_admin ? accountsPart() : null;
  return [
    heading("Users", button("Check access", explain), button("Add user", () => add(reload), { kind: "primary", symbol: "add" })),
    card, accounts && [accounts.heading, accounts.card],
  ];
}

function row(user, reload) {
  const { name, groups, policies, disabled: isDisabled } = user;
  const isEditable = user.source === "catalog";
  const switchTo = (step) => admin("POST", route`users/${name}/${step}`).then(() => reload);
  const disable = () => confirm({
    title: `Disable ${name}?`, verb: "Disable", text: "Its keys and sessions stop working within seconds, until you enable it again.", act: () => switchTo("disable"),
  });
  const policy = (title) => (isEditable ? button(title, () => editPolicy(name, title, reload), { kind: "chip" }) : badge(title));
  return [
    [named(name), isDisabled && badge("Disabled", "warn")],
    groups.length ? groups.map((group) => badge(GROUPS.get(group) ?? group, group === ".reseller_admin" ? "accent" : "")) : muted("None"),
    policies.length ? policies.map(policy) : muted("None"),
    user.key_set ? moment(user.key_set) : muted("In the settings"),
    menu(`Actions for ${name}`, [
      ["Access keys", () => go("keys", { user: name })],
      ...(isEditable ? [
        ["Change role", () => editGroups(user, reload)],
        ["Add policy", () => editPolicy(name, null, reload, policies)],
        ["Rotate key", () => rotate(name, reload)],
        isDisabled ? ["Enable", () => attempt(() => switchTo("enable").then(reload))] : ["Disable", disable],
        ["Remove", () => remove(name, reload), "danger"],
      ] : []),
    ]),
  ];
}

const showKey = ({ name, key }) => reveal(
  `The key of ${name}`, "Copy it now: it is not shown again. For S3, the user is the access key and this is the secret.", { Key: key });

function groupFields(groups) {
  const role = groups.filter((group) => GROUPS.has(group)).sort().join(",");
  const offered = ROLES.slice(0, session.is_admin ? undefined : 2);
  const roles = offered.some(([value]) => value === role) ? offered : [...offered, [role, role.split(",").map((group) => GROUPS.get(group)).join(" and ")]];
  return [
    field("Role", select("role", roles, role)),
    field("Other groups", input({ name: "others", value: groups.filter((group) => !GROUPS.has(group)).join(", "), placeholder: "None" }), "ACLs can name them."),
  ];
}

const groupsIn = ({ role, others }) => `${role},${others}`.split(",").map((group) => group.trim()).filter(Boolean);

function add(reload) {
  ask({
    title: "Add user", verb: "Add",
    body: [
      field("Name", input({ name: "name", required: true, placeholder: session.is_admin ? "account:user" : `${ownAccount()}:user` }),
        session.is_admin && "Users with the same first part share an account."),
      groupFields([".admin"]),
    ],
    act: async (form) => {
      const name = form.name.includes(":") || session.is_admin ? form.name.trim() : `${ownAccount()}:${form.name.trim()}`;
      const credentials = await admin("POST", "users", { name, groups: groupsIn(form) });
      reload();
      return () => showKey(credentials);
    },
  });
}

function editGroups({ name, groups }, reload) {
  ask({
    title: `The role of ${name}`, body: groupFields(groups),
    act: (form) => admin("POST", route`users/${name}/groups`, { groups: groupsIn(form) }).then(() => reload),
  });
}

/** Without a `title`, it adds one. */
const editPolicy = (name, title, reload, taken = []) => attempt(async () => {
  const text = title ? (await admin("GET", route`users/${name}/policies`))[title] : "";
  const remove = () => confirm({
    title: `Remove the policy ${title}?`, verb: "Remove", text: "What it allows and what it denies both end.",
    act: () => admin("DELETE", route`users/${name}/policies/${title}`).then(() => () => {
      removal.closest("dialog").close();
      reload();
    }),
  });
  const removal = title && h("div", {}, button("Remove this policy", remove, { kind: "danger" }));
  ask({
    title: title ? `The policy ${title} of ${name}` : `A new policy for ${name}`, isWide: true,
    body: [!title && field("Name", input({ name: "title", required: true })), policyFields(text ?? "", CALLERS_EXAMPLES), removal],
    act: async (form) => {
      const wanted = title ?? form.title.trim();
      if (taken.includes(wanted)) throw new Error("The user has a policy of that name already.");
      await admin("POST", route`users/${name}/policies/${wanted}`, { policy: form.policy });
      return reload;
    },
  });
});

function rotate(name, reload) {
  confirm({
    title: `Rotate the key of ${name}?`, verb: "Rotate", text: "The old key and its tokens stop working within seconds. Its access keys go on working.",
    act: async () => {
      const credentials = await admin("POST", route`users/${name}/key`);
      const isOwn = name === session.user;
      // One's own token has just ended, and being signed out would close the only view of the new key.
      const renewed = isOwn && await admin("POST", "session", { user: name, key: credentials.key }, { isSignIn: true }).catch(() => null);
      if (renewed) begin(renewed);
      if (renewed || !isOwn) reload();
      return () => showKey(credentials);
    },
  });
}

function remove(name, reload) {
  confirm({
    title: `Remove ${name}?`, verb: "Remove", text: "Its keys and tokens stop working within seconds. The account and its objects stay.",
    act: async () => {
      await admin("DELETE", route`users/${name}`);
      notify(`Removed ${name}.`);
      return reload;
    },
  });
}

function explain() {
  const verdict = h("p", { class: "verdict", role: "status" });
  ask({
    title: "Check access", verb: "Check", isWide: true, staysOpen: true,
    body: [
      sideBySide(
        field("User or access key", input({ name: "who", placeholder: "A stranger" })),
        field("Action", input({ name: "action", value: ACTIONS[0], required: true, list: "actions" }))),
      h("datalist", { id: "actions" }, ACTIONS.map((value) => h("option", { value }))),
      sideBySide(
        field("Container or object", input({ name: "resource", required: true, placeholder: "photos/a.jpg" })),
        field("In the account", input({ name: "account", placeholder: "The user’s own" }))),
      verdict,
    ],
    act: async ({ who, action, resource, account }) => {
      show(verdict);
      const question = { who: who.trim() || null, action: action.trim(), resource, account: account.trim() || (who.trim() ? null : session.account) };
      const { allowed, rule } = await admin("POST", "explain", question);
      show(verdict, allowed ? badge("Allowed", "good") : badge("Refused", "bad"), " ", sentence(rule));
    },
  });
}
