// The panel of one object: its metadata, its versions, and what can be done with it.

import { askToDelete } from "./deletion.js";
import { open } from "./dialogs.js";
import { badge, button, facts, h, named, show } from "./dom.js";
import { count, listedMoment, moment, size } from "./format.js";
import { askForLink } from "./link.js";
import { download, headerText, list, swift } from "./server.js";

const METADATA = "x-object-meta-";
const VERSIONS_SHOWN = 100;

export async function showDetails(place, reload) {
  const { object, ...container } = place;
  const error = h("p", { class: "error", role: "alert" });
  const complain = (failure) => show(error, failure.message);
  const save = (query) => download(place, query).catch(complain);
  const [about, history] = [h("div"), h("div")];
  const remove = () => askToDelete(container, [{ name: object }], () => {
    panel.close();
    reload();
  });
  const panel = open("panel", object, h("div", {},
    h("header", {}, h("h2", {}, h("bdi", {}, object.split("/").at(-1) || object)),
      button(null, () => panel.close(), { kind: "quiet", symbol: "close", title: "Close" })),
    h("div", { class: "actions" },
      button("Download", () => save(), { kind: "primary", symbol: "download" }),
      button("Temporary link", () => askForLink(place), { symbol: "link" }),
      button(null, remove, { kind: "danger", symbol: "delete", title: "Delete" })),
    error, about, history));
  panel.addEventListener("click", (event) => event.target === panel && panel.close());
  panel.querySelector(".primary").focus();

  try {
    const { headers } = await swift("HEAD", place, { query: { symlink: "get" } });
    show(about, describe(object, headers));
    if ((headers.get("x-object-version-id") ?? "null") === "null") return;
    const { entries } = await list(container, { versions: "", prefix: object, limit: VERSIONS_SHOWN });
    show(history, versions(entries.filter((entry) => entry.name === object), save));
  } catch (failure) {
    complain(failure);
  }
}

function describe(name, headers) {
  const read = (header, format = headerText) => (headers.has(header) ? format(headers.get(header)) : null);
  const metadata = [...headers].filter(([header]) => header.startsWith(METADATA));
  return [
    h("h3", {}, "Details"),
    facts([
      ["Name", h("bdi", {}, name)],
      ["Size", read("content-length", (bytes) => `${size(Number(bytes))}${bytes >= 1000 ? ` (${count(bytes)} bytes)` : ""}`)],
      ["Type", read("content-type")],
      ["Encoding", read("content-encoding")],
      ["Modified", read("last-modified", moment)],
      ["Expires", read("x-delete-at", (seconds) => moment(seconds * 1000))],
      ["Links to", read("x-symlink-target")],
      ["Segments", read("x-object-manifest") ?? read("x-static-large-object", () => "Listed in its manifest")],
      ["ETag", read("etag", (etag) => h("code", {}, etag))],
    ]),
    h("h3", {}, "Metadata"),
    metadata.length
      ? facts(metadata.map(([header, value]) => [header.slice(METADATA.length), h("bdi", {}, headerText(value))]))
      : h("p", { class: "muted" }, "None"),
  ];
}

function versions(entries, save) {
  const row = (entry) => {
    const isMarker = entry.content_type.startsWith("application/x-deleted");
    const time = listedMoment(entry.last_modified);
    const fetch = () => save({ "version-id": entry.version_id });
    return h("li", {}, named(time), entry.is_latest && badge("Current", "accent"),
      h("span", { class: "muted" }, isMarker ? "Deleted" : size(entry.bytes)),
      !isMarker && button(null, fetch, { kind: "quiet", symbol: "download", title: `Download the version of ${time}` }));
  };
  const title = entries.length === VERSIONS_SHOWN ? `The latest ${VERSIONS_SHOWN} versions` : "Versions";
  return [h("h3", {}, title), h("ul", { class: "versions" }, entries.map(row))];
}
