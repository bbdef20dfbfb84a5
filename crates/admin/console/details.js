// The panel of one object: its metadata, its versions, and what can be done with it.

import { askToDelete } from "./deletion.js";
import { ask, attempt, open } from "./dialogs.js";
import { button, facts, field, h, input, sideBySide } from "./dom.js";
import { count, localTime, moment, size } from "./format.js";
import { askForLink } from "./link.js";
import { loading, pairsEditor } from "./parts.js";
import { attributes, download, putSetting, s3, setting, unlessMissing } from "./server.js";
import { reachesS3 } from "./session.js";
import { VERSIONS_AT_ONCE, editLock, isMarker, lockIn, restore, versionList, versionsOf } from "./versions.js";
import { all } from "./xml.js";

const METADATA = "x-object-meta-";
/** A POST drops whichever of these it doesn't repeat. */
const KEPT = ["cache-control", "content-disposition", "content-encoding", "content-language", "expires", "x-delete-at", "x-object-manifest", "x-robots-tag"];
const OWN = { symlink: "get" };
const CIPHERS = { AES256: "With the store’s key", "aws:kms": "With a named key" };

export function showDetails(place, onChange) {
  const { object, ...container } = place;
  let wanted = VERSIONS_AT_ONCE;
  const content = loading(h("div", { class: "content" }), async (reload) => {
    // A guest, or a scoped key, may be shown the object and nothing more.
    const optional = (ask) => (reachesS3(place.account) ? ask().catch(() => null) : null);
    const [headers, history, inS3, tags, lock] = await Promise.all([
      attributes(place, OWN).catch(unlessMissing),
      versionsOf(place, wanted).catch(() => null),
      optional(() => s3("HEAD", place)),
      optional(async () => all((await s3("GET", place, { query: { tagging: "" } })).document.TagSet?.Tag).map(({ Key, Value }) => [Key, Value])),
      optional(() => setting(container, "object-lock")),
    ]);
    const changed = () => {
      reload();
      onChange();
    };
    const onMore = () => {
      wanted += VERSIONS_AT_ONCE;
      reload();
    };
    const remove = () => askToDelete(container, [{ name: object }], { keepsVersions: history?.versioning === "True" }, () => {
      panel.close();
      onChange();
    });
    const hasLock = Boolean(lock?.document.ObjectLockEnabled);
    return [
      headers ? [
        h("div", { class: "actions" },
          button("Download", () => attempt(() => download(place)), { kind: "primary", symbol: "download" }),
          button("Temporary link", () => askForLink(place), { symbol: "link" }),
          button(null, remove, { kind: "danger", symbol: "delete", title: "Delete" })),
        part("Details", null, describe(object, headers, inS3?.headers)),
        part("Metadata", () => editMetadata(place, changed), pairs(metadataIn(headers))),
        tags && part("Tags", () => editTags(place, tags, changed), pairs(tags)),
        hasLock && inS3 && part("Lock", () => editLock(place, null, changed), describeLock(lockIn(inS3.headers))),
      ] : absence(place, history?.entries.find((entry) => !isMarker(entry)), changed),
      history?.versioning && history.entries.length > 0 && part("Versions", null, versionList(place, history, { hasLock, onChange: changed, onMore })),
    ];
  });
  const panel = open("panel", object, h("div", {},
    h("header", {}, h("h2", {}, h("bdi", {}, object.split("/").at(-1) || object)),
      button(null, () => panel.close(), { kind: "quiet", symbol: "close", title: "Close" })),
    content), { isLight: true });
}

function part(title, edit, body) {
  const control = edit && button("Edit", edit, { kind: "quiet small" });
  control?.setAttribute("aria-label", `Edit ${title.toLowerCase()}`);
  return h("section", {}, h("header", {}, h("h3", {}, title), control), body);
}

const pairs = (list) => (list.length ? facts(list.map((pair) => pair.map((text) => h("bdi", {}, text)))) : h("p", { class: "muted" }, "None"));

const metadataIn = (headers) =>
  Object.entries(headers).filter(([name]) => name.startsWith(METADATA)).map(([name, value]) => [name.slice(METADATA.length), value]);

const absence = (place, newest, afterwards) => [
  h("p", { class: "muted" }, newest ? "This object is deleted, and its versions are kept." : "This object is deleted."),
  newest && h("div", { class: "actions" },
    button("Restore the newest version", () => attempt(() => restore(place, newest, afterwards)), { kind: "primary", symbol: "history" })),
];

function describe(name, headers, inS3) {
  const read = (header, format = String) => (header in headers ? format(headers[header]) : null);
  const replication = inS3?.get("x-amz-replication-status");
  return facts([
    ["Name", h("bdi", {}, name)],
    ["Size", read("content-length", (bytes) => `${size(Number(bytes))}${bytes >= 1000 ? ` (${count(bytes)} bytes)` : ""}`)],
    ["Type", read("content-type")],
    ["Encoding", read("content-encoding")],
    ["Caching", read("cache-control")],
    ["Modified", read("last-modified", moment)],
    ["Expires", read("x-delete-at", (seconds) => moment(seconds * 1000))],
    ["Links to", read("x-symlink-target")],
    ["Segments", read("x-object-manifest") ?? read("x-static-large-object", () => "Stored in parts")],
    ["Class", inS3?.get("x-amz-storage-class")],
    ["Encrypted", CIPHERS[inS3?.get("x-amz-server-side-encryption")]],
    ["Replication", replication && replication[0] + replication.slice(1).toLowerCase()],
    ["ETag", read("etag", (etag) => h("code", {}, etag.replaceAll('"', "")))],
  ]);
}

const describeLock = ({ mode, until, isHeld }) => facts([
  ["Retention", mode ? `Until ${moment(until)}, in ${mode.toLowerCase()} mode` : "None"],
  ["Legal hold", isHeld ? "On" : "Off"],
]);

const editMetadata = (place, afterwards) => attempt(async () => {
  const headers = await attributes(place, OWN);
  const editor = pairsEditor("item", metadataIn(headers), "Your own items");
  const expiry = headers["x-delete-at"] ? localTime(headers["x-delete-at"] * 1000) : "";
  const header = (label, name, placeholder) => field(label, input({ name, value: headers[name], placeholder, required: name === "content-type" }));
  ask({
    title: "Metadata", isWide: true,
    body: [
      sideBySide(header("Content type", "content-type"), header("Caching", "cache-control", "As in max-age=3600")),
      field("Delete automatically at", input({ name: "expiry", type: "datetime-local", value: expiry })),
      editor.element,
    ],
    act: async ({ expiry: wanted, ...stated }) => {
      const items = editor.read().map(([name, value]) => [METADATA + name, value]);
      if (new Set(items.map(([name]) => name.toLowerCase())).size < items.length) throw new Error("Two items have the same name.");
      if (wanted !== expiry) stated["x-delete-at"] = wanted && String(Math.floor(new Date(wanted) / 1000));
      const fields = Object.entries({ ...Object.fromEntries(KEPT.map((name) => [name, headers[name]])), ...stated });
      await attributes(place, {}, Object.fromEntries([...fields.filter(([, value]) => value), ...items]));
      return afterwards;
    },
  });
});

function editTags(place, tags, afterwards) {
  const editor = pairsEditor("tag", tags);
  ask({
    title: "Tags", isWide: true,
    body: [h("p", {}, "Policies, lifecycle rules and replication can select objects by their tags."), editor.element],
    act: async () => {
      await putSetting(place, "tagging", { Tagging: { TagSet: { Tag: editor.read().map(([Key, Value]) => ({ Key, Value })) } } });
      return afterwards;
    },
  });
}
