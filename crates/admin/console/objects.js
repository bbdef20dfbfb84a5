import { askToDelete } from "./deletion.js";
import { showDetails } from "./details.js";
import { ask, notify } from "./dialogs.js";
import { button, emptiness, field, h, heading, input, named, show } from "./dom.js";
import { counted, listedMoment, size } from "./format.js";
import { Listing, nameOf } from "./listing.js";
import { go, linkTo } from "./routes.js";
import { session } from "./session.js";
import { upload } from "./uploads.js";

export function objectsPage(place, prefix, signal) {
  const folders = prefix.split("/").slice(0, -1);
  const prefixOf = (depth) => folders.slice(0, depth).map((folder) => `${folder}/`).join("");
  const summary = h("p", { class: "summary" });
  const selection = h("span");
  const reload = () => listing.reload();
  const listing = new Listing({
    place, prefix, signal, query: { delimiter: "/" }, label: "Objects", columns: ["Name", "Size", "Type", "Modified"],
    describe: (entry) => {
      const label = nameOf(entry).slice(prefix.length) || "(this folder’s marker)";
      if (entry.subdir) return ["folder", label.slice(0, -1) || "/", "", "", ""];
      // Swift lists a versioned object as a link to its version.
      const isLink = entry.symlink_path && !entry.version_symlink;
      return [isLink ? "link" : "object", label, size(entry.bytes), entry.content_type, listedMoment(entry.last_modified)];
    },
    empty: emptiness("upload", "Nothing here yet", h("p", {}, "Drop files anywhere on this page, or choose Upload.")),
    onOpen: (entry) => entry.subdir ? go("files", { ...place, prefix: entry.subdir }) : showDetails({ ...place, object: entry.name }, reload),
    onUp: () => go("files", folders.length ? { ...place, prefix: prefixOf(folders.length - 1) } : { account: place.account }),
    onDelete: (entries) => askToDelete(place, entries, reload),
    onSelection: () => show(selection, listing.deleteButton()),
    onHeaders: (headers) => {
      const [objects, bytes] = ["object-count", "bytes-used"].map((name) => Number(headers.get(`x-container-${name}`)));
      const versions = headers.get("x-versions-enabled")?.toLowerCase() === "true" ? " · keeps versions" : "";
      summary.textContent = `${counted(objects, "object")} · ${size(bytes)}${versions}`;
    },
  });
  addEventListener("uploaded", reload, { signal });
  const send = (files) => upload(files.map(([name, file]) => ({ file, place: { ...place, object: prefix + name } })));
  acceptDrops(listing.element, send, signal);

  const crumbs = [
    [place.account === session.account ? "Containers" : place.account, linkTo("files", { account: place.account })],
    ...[place.container, ...folders].map((label, depth) => [label || "/", linkTo("files", { ...place, prefix: prefixOf(depth) })]),
  ];
  const [title] = crumbs.pop();
  return [
    h("nav", { class: "crumbs", "aria-label": "Folders above" }, crumbs.map(([label, href]) => h("a", { href }, named(label)))),
    heading(named(title), selection,
      button("New folder", () => newFolder(place, prefix)),
      picker("Upload folder", {}, { webkitdirectory: true }, send),
      picker("Upload", { kind: "primary", symbol: "upload" }, { multiple: true }, send)),
    h("div", { class: "toolbar" }, listing.search, summary),
    listing.element,
  ];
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
