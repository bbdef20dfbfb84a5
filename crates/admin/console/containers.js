import { deleteAll, doomed } from "./deletion.js";
import { ask, notify } from "./dialogs.js";
import { button, choice, emptiness, field, h, heading, input, named, select } from "./dom.js";
import { count, counted, exactSize, listedMoment, size } from "./format.js";
import { Listing } from "./listing.js";
import { go } from "./routes.js";
import { choices, list, swift, unlessMissing } from "./server.js";
import { session } from "./session.js";

export function containersPage({ account }, signal) {
  const summary = h("p", { class: "summary" });
  const enter = (container) => go("files", { account, container });
  const listing = new Listing({
    place: { account }, signal, label: "Containers", columns: ["Name", "Size", "Objects", "Changed"],
    describe: (entry) => ["container", entry.name, size(entry.bytes), count(entry.count), listedMoment(entry.last_modified)],
    empty: () => emptiness("container", "No containers yet", h("p", {}, "Objects live in containers, which S3 calls buckets. Make one to start.")),
    failed: (error) => error.status === 403 && emptiness("container", "You can’t list this account",
      h("p", {}, "A container that is shared with you opens by its name."), button("Open a container", () => openShared(account))),
    onOpen: (entry) => enter(entry.name),
    onDelete: (entries) => askToDeleteContainers(account, entries.map((entry) => entry.name), () => listing.reload()),
    onHeaders: (headers) => {
      const [containers, objects, bytes] = ["container-count", "object-count", "bytes-used"].map((name) => Number(headers.get(`x-account-${name}`)));
      const quota = headers.get("x-account-quota-bytes");
      summary.textContent = `${counted(containers, "container")} · ${counted(objects, "object")} · ${size(bytes)}${quota ? ` of ${exactSize(Number(quota))}` : ""}`;
    },
  });
  return [
    heading(account === session.account ? "Containers" : named(account), listing.actions,
      button("Open by name", () => openShared(account)),
      button("New container", () => create(account, enter), { kind: "primary", symbol: "add" })),
    h("div", { class: "toolbar" }, listing.search, summary),
    listing.element,
  ];
}

const nameField = (label, name, value, hint) =>
  field(label, input({ name, value, required: true, pattern: "[^\\/]+", title: "Any name without a slash" }), hint);

function create(account, enter) {
  const policies = h("div", { hidden: true });
  choices(account).then((offered) => {
    policies.hidden = offered.policies.length < 2;
    policies.append(field("Storage policy", select("policy", offered.policies)));
  }, () => null);
  ask({
    title: "New container", verb: "Create",
    body: [
      nameField("Name", "container", "", "S3’s clients need 3 to 63 lower-case letters, digits, dots and hyphens."),
      policies, choice("versions", "Keep older versions of objects"),
    ],
    act: async ({ container, policy, versions }) => {
      const place = { account, container };
      // A PUT also changes a container that exists, so it brings no settings. Another policy gets 409.
      const { status } = await swift("PUT", place, { headers: { "X-Storage-Policy": policy } }).catch((error) => {
        if (error.status !== 409) throw error;
        return error;
      });
      if (status !== 201) throw new Error("A container has that name already.");
      if (versions) await swift("POST", place, { headers: { "X-Versions-Enabled": "true" } });
      return () => enter(container);
    },
  });
}

function openShared(account) {
  ask({
    title: "Open a container", verb: "Open",
    body: [h("p", {}, "This also opens one that another account shares with you."), nameField("Account", "account", account), nameField("Container", "container")],
    act: (place) => () => go("files", place),
  });
}

/** `afterwards` learns whether they all went. */
export function askToDeleteContainers(account, names, afterwards) {
  const progress = h("p", { role: "status" });
  const word = input({ pattern: "delete", required: true, disabled: true });
  const safeguard = h("div", { hidden: true }, field("Type “delete” to confirm", word, "This can’t be undone. Locked versions stay."));
  const emptying = choice("empties", "Delete all objects and versions inside too");
  emptying.addEventListener("change", ({ target }) => {
    safeguard.hidden = word.disabled = !target.checked;
  });
  ask({
    title: `Delete ${counted(names.length, "container")}?`, verb: "Delete", isDangerous: true,
    body: [doomed(names), emptying, safeguard, progress],
    act: async ({ empties }, signal) => {
      try {
        for (const container of names) await remove({ account, container }, empties && progress, signal).catch(unlessMissing);
      } catch (failure) {
        afterwards(false);
        throw failure;
      }
      notify(`Deleted ${counted(names.length, "container")}.`);
      return () => afterwards(true);
    },
  });
}

/** With an element for the `progress`, it empties the container first. */
async function remove(place, progress, signal) {
  if (progress) {
    const { headers } = await list(place, { limit: 1 }, signal);
    await deleteAll(place, [{ subdir: "" }], { takesVersions: headers.get("x-versions-enabled") != null, progress, signal });
  }
  await swift("DELETE", place, { signal }).catch((error) => {
    throw error.status === 409 ? new Error(`${place.container} still has objects or old versions. Tick the box to delete them too.`) : error;
  });
}
