// Every account's usage and quota, for admins.

import { ask, attempt, confirm, menu, tell } from "./dialogs.js";
import { badge, button, facts, fullness, h, muted, named, subheading } from "./dom.js";
import { count, exactSize, size } from "./format.js";
import { loading, table } from "./parts.js";
import { quotaFields, readQuota } from "./quota.js";
import { linkTo } from "./routes.js";
import { admin, route } from "./server.js";

export function accountsPart() {
  let pagesWanted = 1;
  const draw = table({
    titles: ["Account", "Containers", "Objects", "Size"], textOf: (account) => account.name, row: (account) => row(account, card.reload),
    empty: h("p", { class: "muted" }, "An account appears with its first user or container."),
  });
  const card = loading(h("div", { class: "card" }), async (reload) => {
    const [accounts, users] = [new Map(), admin("GET", "users").catch(() => [])];
    let next = "";
    for (let pages = 0; next != null && pages < pagesWanted; pages++) {
      const page = await admin("GET", route`accounts?marker=${next}`);
      for (const account of page.accounts) accounts.set(account.name, account);
      ({ next } = page);
    }
    // The catalog has an account only from its first write on.
    for (const { account: name } of await users) {
      if (!accounts.has(name) && (next == null || name < next)) accounts.set(name, { name, containers: 0, objects: 0, bytes: 0 });
    }
    const loadMore = () => {
      pagesWanted *= 2;
      reload();
    };
    const sorted = [...accounts.values()].sort((first, second) => (first.name < second.name ? -1 : 1));
    return [draw(sorted), next != null && h("p", {}, button("Load more accounts", loadMore))];
  });
  return { heading: subheading("Accounts", "Usage and quotas"), card };
}

function row(account, reload) {
  const { name } = account;
  const used = (amount, quota, format, formatQuota = format) => quota == null ? format(amount) : h("div", { class: "quota" },
    h("span", {}, format(amount), muted(` of ${formatQuota(quota)}`)), fullness(amount / quota, "Share of the quota in use"));
  const setQuota = () => ask({
    title: `Quota of ${name}`, body: quotaFields(account.quota_bytes, account.quota_objects),
    act: async (form) => {
      // The row is drawn again later, and the next edit may come before that.
      Object.assign(account, await admin("POST", route`accounts/${name}/quota`, readQuota(form)));
      return reload;
    },
  });
  const suspend = () => confirm({
    title: `Suspend ${name}?`, verb: "Suspend", text: "Everyone but admins is shut out until you resume it. Its objects stay.",
    // An account that only a user's name implies has to be in the catalog for this to show.
    act: () => admin("POST", route`accounts/${name}/quota`, {}).then(() => admin("POST", route`accounts/${name}/suspend`)).then(() => reload),
  });
  return [
    [h("a", { href: linkTo("files", { account: name }) }, named(name)), account.suspended && badge("Suspended", "warn")],
    count(account.containers),
    used(account.objects, account.quota_objects, count),
    h("div", {}, used(account.bytes, account.quota_bytes, size, exactSize),
      account.unfinished_bytes > 0 && h("div", { class: "muted" }, `${size(account.unfinished_bytes)} in unfinished uploads`)),
    menu(`Actions for ${name}`, [
      ["Set quota", setQuota],
      ["Traffic", () => showTraffic(name)],
      account.suspended ? ["Resume", () => attempt(() => admin("POST", route`accounts/${name}/resume`).then(reload))] : ["Suspend", suspend, "danger"],
    ]),
  ];
}

const showTraffic = (name) => attempt(async () => {
  const month = await admin("GET", route`accounts/${name}/traffic`);
  tell(`Traffic of ${name}`, h("p", {}, `In ${month.month}, through all proxies.`),
    facts([["Requests", count(month.requests)], ["Received", size(month.bytes_in)], ["Sent", size(month.bytes_out)]]));
});
