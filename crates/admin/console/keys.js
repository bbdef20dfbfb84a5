// Access keys: one for each application, with no more rights than it needs.

import { CALLERS_EXAMPLES, policyFields } from "./access.js";
import { ask, attempt, confirm, menu, notify, reveal, tell } from "./dialogs.js";
import { badge, button, choice, crumbs, emptiness, field, h, heading, input, muted, named, select, sideBySide } from "./dom.js";
import { day, moment } from "./format.js";
import { loading, table } from "./parts.js";
import { linkTo } from "./routes.js";
import { admin, route } from "./server.js";
import { session } from "./session.js";
import { manageableUsers } from "./users.js";

const LIVES = [["", "Never"], ...[1, 7, 30, 90, 365].map((days) => [String(days * 86_400), days === 1 ? "In a day" : `In ${days} days`])];

/** Without a `user`, it has the keys of everyone whom the caller manages. */
export function keysPage({ user }) {
  const draw = table({
    titles: ["Access key", "User", "Scope", "Expires", "Last used"], textOf: (key) => `${key.id} ${key.user} ${key.bucket ?? ""}`,
    row: (key) => row(key, card.reload),
    empty: emptiness("key", "No access keys yet", h("p", {}, "Give each application a key of its own, which you can limit and withdraw alone.")),
  });
  const card = loading(h("div", { class: "card" }), async () => draw(await keysOf(user)));
  return [
    user && crumbs([["Keys", linkTo("keys")]]),
    heading(user ? named(`Keys of ${user}`) : "Keys", button("New key", () => add(user, card.reload), { kind: "primary", symbol: "add" })),
    card,
  ];
}

const managesOthers = () => session.is_admin || session.is_owner;

async function keysOf(user) {
  if (user) return admin("GET", route`keys?user=${user}`);
  if (session.is_admin || !session.is_owner) return admin("GET", "keys");
  return (await Promise.all((await manageableUsers()).map(({ name }) => keysOf(name)))).flat();
}

/** The time of day matters only if it is near. */
const dated = (time) => h("span", { title: moment(time) }, Math.abs(new Date(time) - Date.now()) < 86_400_000 ? moment(time) : day(time));

function row(key, reload) {
  const hasExpired = key.expires && new Date(key.expires) < new Date();
  const scope = [
    key.bucket && named(key.prefix ? `${key.bucket}/${key.prefix}*` : key.bucket), key.read_only && badge("Read-only"), key.policy && badge("Policy"),
  ].filter(Boolean);
  const switchTo = (step) => admin("POST", route`keys/${key.id}/${step}`).then(() => reload);
  const disable = () => confirm({ title: `Disable ${key.id}?`, verb: "Disable", text: "It stops working within seconds, until you enable it again.", act: () => switchTo("disable") });
  const remove = () => confirm({
    title: `Remove ${key.id}?`, verb: "Remove", text: "It stops working within seconds, and can’t be brought back.",
    act: async () => {
      await admin("DELETE", route`keys/${key.id}`);
      notify(`Removed ${key.id}.`);
      return reload;
    },
  });
  return [
    [h("code", {}, key.id), key.disabled && badge("Disabled", "warn"), hasExpired && badge("Expired", "bad")],
    named(key.user),
    scope.length ? scope : muted("All its user’s rights"),
    key.expires ? dated(key.expires) : muted("Never"),
    key.last_used ? dated(key.last_used) : muted("Not yet"),
    menu(`Actions for ${key.id}`, [
      key.policy && ["Show policy", () => tell(`The policy of ${key.id}`, h("pre", { class: "code" }, key.policy))],
      key.disabled ? ["Enable", () => attempt(() => switchTo("enable").then(reload))] : ["Disable", disable],
      ["Remove", remove, "danger"],
    ]),
  ];
}

const add = (chosen, reload) => attempt(async () => {
  const users = managesOthers() ? (await manageableUsers()).map(({ name }) => name) : [session.user];
  if (!users.length) throw new Error("A key belongs to a user, so add a user first.");
  ask({
    title: "New access key", verb: "Create", isWide: true,
    body: [
      sideBySide(field("User", select("user", users, chosen ?? session.user)), field("Expires", select("life", LIVES))),
      sideBySide(
        field("Only in the container", input({ name: "bucket", placeholder: "Any container" })),
        field("Only names that start with", input({ name: "prefix", placeholder: "Any name" }))),
      choice("isReadOnly", "Read-only"),
      h("details", {}, h("summary", {}, "Limit it further by a policy"), h("div", {}, policyFields("", CALLERS_EXAMPLES, "The most that it may do"))),
    ],
    act: async ({ user, life, bucket, prefix, isReadOnly, policy }) => {
      const key = await admin("POST", "keys", {
        user, life_seconds: Number(life) || null, bucket: bucket.trim() || null, prefix: prefix || null, read_only: Boolean(isReadOnly), policy: policy.trim() || null,
      });
      reload();
      return () => reveal("The new key", "Copy the secret now: it is not shown again. In Swift, these are the user and its key.", {
        "Access key": key.id, Secret: key.secret, Endpoint: new URL(location.href).origin,
      });
    },
  });
});
