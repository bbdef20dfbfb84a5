import { ask, notify } from "./dialogs.js";
import { button, emptiness, field, h, heading, input, named, show } from "./dom.js";
import { count, counted, listedMoment, size } from "./format.js";
import { Listing } from "./listing.js";
import { go } from "./routes.js";
import { swift } from "./server.js";
import { session } from "./session.js";

export function containersPage({ account }, signal) {
  const summary = h("p", { class: "summary" });
  const selection = h("span");
  const enter = (container) => go("files", { account, container });
  const listing = new Listing({
    place: { account }, signal, label: "Containers", columns: ["Name", "Size", "Objects", "Changed"],
    describe: (entry) => ["container", entry.name, size(entry.bytes), count(entry.count), listedMoment(entry.last_modified)],
    empty: emptiness("container", "No containers yet", h("p", {}, "Objects live in containers. Make one to start.")),
    failed: (error) => error.status === 403 && emptiness("container", "You can’t list this account",
      h("p", {}, "A container that is shared with you opens by its name."), button("Open a container", () => openShared(account))),
    onOpen: (entry) => enter(entry.name),
    onDelete: (entries) => remove(account, entries, () => listing.reload()),
    onSelection: () => show(selection, listing.deleteButton()),
    onHeaders: (headers) => {
      const [containers, objects, bytes] = ["container-count", "object-count", "bytes-used"].map((name) => Number(headers.get(`x-account-${name}`)));
      const quota = headers.get("x-account-quota-bytes");
      summary.textContent = `${counted(containers, "container")} · ${counted(objects, "object")} · ${size(bytes)}${quota ? ` of ${size(Number(quota))}` : ""}`;
    },
  });
  const add = button("New container", () => create(account, enter), { kind: "primary", symbol: "add" });
  return [
    heading(account === session.account ? "Containers" : named(account), selection, add),
    h("div", { class: "toolbar" }, listing.search, summary),
    listing.element,
  ];
}

const nameField = (label, name, value) =>
  field(label, input({ name, value, required: true, pattern: "[^\\/]+", title: "Any name without a slash" }));

function create(account, enter) {
  ask({
    title: "New container", verb: "Create",
    body: [nameField("Name", "container"), h("label", { class: "choice" }, h("input", { type: "checkbox", name: "versions" }), "Keep older versions of objects")],
    act: async ({ container, versions }) => {
      await swift("PUT", { account, container }, { headers: versions && { "X-Versions-Enabled": "true" } });
      return () => enter(container);
    },
  });
}

function openShared(account) {
  ask({
    title: "Open a container", verb: "Open",
    body: [nameField("Account", "account", account), nameField("Container", "container")],
    act: (place) => () => go("files", place),
  });
}

function remove(account, entries, reload) {
  ask({
    title: `Delete ${counted(entries.length, "container")}?`, verb: "Delete", isDangerous: true,
    body: [h("ul", { class: "doomed" }, entries.map((entry) => h("li", {}, named(entry.name)))), h("p", {}, "Only an empty container can be deleted.")],
    act: async () => {
      try {
        for (const { name } of entries) {
          await swift("DELETE", { account, container: name }).catch((error) => {
            if (error.status !== 404) throw error.status === 409 ? new Error(`${name} still has objects or versions.`) : error;
          });
        }
      } finally {
        reload();
      }
      notify(`Deleted ${counted(entries.length, "container")}.`);
    },
  });
}
