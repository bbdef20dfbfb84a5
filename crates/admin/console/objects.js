import { askToDelete } from "./deletion.js";
import { showDetails } from "./details.js";
import { ask, notify } from "./dialogs.js";
import { badge, button, crumbs, emptiness, field, h, heading, input, named } from "./dom.js";
import { counted, listedMoment, size, versionMoment } from "./format.js";
import { Listing, nameOf } from "./listing.js";
import { go, linkTo, linkToAccount } from "./routes.js";
import { reachesS3 } from "./session.js";
import { upload } from "./uploads.js";
import { isMarker, stateOf } from "./versions.js";

export function objectsPage(place, { prefix, showsVersions }, signal) {
  const folders = prefix.split("/").slice(0, -1);
  const prefixOf = (depth) => folders.slice(0, depth).map((folder) => `${folder}/`).join("");
  const within = (folder) => ({ ...place, prefix: folder, view: showsVersions && "versions" });
  const switchView = () => go("files", { ...place, prefix, view: !showsVersions && "versions" });
  const summary = h("p", { class: "summary" });
  const toggle = button("Versions and deleted files", switchView, { symbol: "history" });
  toggle.setAttribute("aria-pressed", showsVersions);
  toggle.hidden = !showsVersions;
  let keepsVersions = false;
  const reload = () => listing.reload();
  const listing = new Listing({
    place, prefix, signal, query: { delimiter: "/", versions: showsVersions ? "" : null },
    label: showsVersions ? "Versions" : "Objects", columns: ["Name", "Size", "Type", "Modified"],
    describe: (entry) => describe(entry, prefix),
    empty: () => emptiness("upload", "Nothing here yet", h("p", {}, "Drop files anywhere on this page, or choose Upload."),
      !toggle.hidden && !showsVersions && button("Look for deleted files", switchView)),
    failed: (error) => error.status === 404 && emptiness("container", "There is no such container",
      h("a", { href: linkToAccount(place.account)[1] }, "Show all containers")),
    onOpen: (entry) => entry.subdir ? go("files", within(entry.subdir)) : showDetails({ ...place, object: entry.name }, reload),
    onUp: () => go("files", folders.length ? within(prefixOf(folders.length - 1)) : { account: place.account }),
    onDelete: (entries) => askToDelete(place, entries, { takesVersions: showsVersions, keepsVersions }, reload),
    onHeaders: (headers) => {
      const [objects, bytes] = ["object-count", "bytes-used"].map((name) => Number(headers.get(`x-container-${name}`)));
      keepsVersions = headers.get("x-versions-enabled") === "True";
      toggle.hidden = !showsVersions && headers.get("x-versions-enabled") == null;
      summary.textContent = `${counted(objects, "object")} · ${size(bytes)}`;
    },
  });
  addEventListener("uploaded", reload, { signal });
  const send = (files) => upload(files.map(([name, file]) => ({ file, place: { ...place, object: prefix + name } })));
  acceptDrops(listing.element, send, signal);

  const links = [
    linkToAccount(place.account),
    ...[place.container, ...folders].map((label, depth) => [label || "/", linkTo("files", within(prefixOf(depth)))]),
  ];
  const [title] = links.pop();
  return [
    crumbs(links),
    heading(named(title), listing.actions,
      reachesS3(place.account) && button("Settings", () => go("files", { ...place, view: "settings" }), { symbol: "settings" }),
      button("New folder", () => newFolder(place, prefix)),
      picker("Upload folder", {}, { webkitdirectory: true }, send),
      picker("Upload", { kind: "primary", symbol: "upload" }, { multiple: true }, send)),
    h("div", { class: "toolbar" }, listing.search, toggle, summary),
    listing.element,
  ];
}

function describe(entry, prefix) {
  const label = nameOf(entry).slice(prefix.length) || "(this folder’s marker)";
  if (entry.subdir) return ["folder", label.slice(0, -1) || "/", "", "", ""];
  // Swift lists a versioned object as a link to its version.
  const symbol = entry.symlink_path && !entry.version_symlink ? "link" : "object";
  if (!entry.version_id) return [symbol, label, size(entry.bytes), entry.content_type, listedMoment(entry.last_modified)];
  const [labelled, time] = [[label, badge(...stateOf(entry))], versionMoment(entry.last_modified)];
  return isMarker(entry) ? ["delete", labelled, "", "", time] : [symbol, labelled, size(entry.bytes), entry.content_type, time];
}

function picker(label, looks, attributes, send) {
  const onchange = () => {
    send([...chooser.files].map((file) => [file.webkitRelativePath || file.name, file]));
    chooser.value = "";
  };
  const chooser = h("input", { type: "file", hidden: true, onchange, ...attributes });
  return [button(label, () => chooser.click(), looks), chooser];
}

function newFolder(place, prefix) {
  ask({
    title: "New folder", verb: "Open",
    body: field("Name", input({ name: "name", required: true }), "A folder is a part of objects’ names. It exists once something is in it."),
    act: ({ name }) => () => go("files", { ...place, prefix: `${prefix}${name.replace(/\/+$/, "")}/` }),
  });
}

function acceptDrops(target, send, signal) {
  const highlight = (isOver) => target.classList.toggle("dropping", isOver);
  addEventListener("dragover", (event) => highlight(event.dataTransfer.types.includes("Files")), { signal });
  addEventListener("dragleave", (event) => event.relatedTarget || highlight(false), { signal });
  addEventListener("drop", (event) => {
    highlight(false);
    for (const item of [...event.dataTransfer.items].filter((item) => item.kind === "file")) {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      if (!entry?.isDirectory) send([[file.name, file]]);
      else filesIn(entry).then(send, () => notify("This browser can’t read a dropped folder here. Choose Upload folder."));
    }
  }, { signal });
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    const entries = await new Promise((...settle) => reader.readEntries(...settle));
    if (!entries.length) return found.flat();
    found.push(...await Promise.all(entries.map(filesIn)));
  }
}
