// The map of regions, zones, nodes and disks.

import { attempt, confirm, menu, notify } from "./dialogs.js";
import { badge, fullness, h, heading, icon, named, refreshIfChanged } from "./dom.js";
import { counted, percent, size } from "./format.js";
import { capacityOf, isUp, watchHealth } from "./health.js";
import { admin } from "./server.js";

const WAYS_BACK = "Check that it is mounted and that its node runs. If it has failed, mount a blank disk at this path, or drain it.";
const ADVICE = {
  away: `It doesn’t answer, and catches up by itself once it does. ${WAYS_BACK}`,
  lost: `Repair makes its copies again where other disks have room. ${WAYS_BACK}`,
};

export function disksPage(_, signal) {
  const map = h("div", { class: "map" });
  const draw = ({ disks, shared_file_systems: shared }) => refreshIfChanged(map, grouped(disks, "region").map((each) => region(each, shared)));
  return [heading("Disks"), watchHealth(signal, [map], draw), map];
}

const byName = (first, second) => first.localeCompare(second, undefined, { numeric: true });
const grouped = (disks, key) => [...Map.groupBy(disks, (disk) => disk[key])].sort(([first], [second]) => byName(first, second));

function totals(disks, shared) {
  const { used, total } = capacityOf(disks, shared);
  return h("p", { class: "muted" }, counted(disks.length, "disk"), total > 0 && ` · ${size(used)} of ${size(total)}`);
}

const region = ([name, disks], shared) => h("section", { class: "region" },
  name !== "" && h("header", { class: "subheading" }, h("div", {}, h("h2", {}, "Region ", named(name)), totals(disks, shared))),
  h("div", { class: "zones" }, grouped(disks, "zone").map((each) => zone(each, shared))));

const zone = ([name, disks], shared) => h("section", { class: name ? "zone bounded" : "zone" },
  name !== "" && h("header", {}, h("h3", {}, "Zone ", named(name)), totals(disks, shared)),
  h("div", { class: "nodes" }, grouped(disks, "node").map(node)));

const node = ([name, disks]) => h("section", { class: "card node" },
  h("header", {}, icon("disk"), h("h4", {}, named(name || "This node"))),
  h("ul", {}, disks.sort((first, second) => byName(first.path, second.path)).map(disk)));

function disk(status) {
  const { id, path, draining, copies } = status;
  const { total, share } = capacityOf([status]);
  const state = draining ? badge(copies ? "draining" : "drained", "warn") : badge(status.state, isUp(status) ? "good" : "bad");
  const advice = draining ? (copies ? "Its volumes are moving to other disks." : "It holds nothing, and can be pulled.") : ADVICE[status.state];
  const send = (cancel) => admin("POST", "drain", { disks: [id], cancel }).then(() => notify(cancel ? "The disk takes copies again." : "The disk is draining."));
  const drain = () => confirm({
    title: `Drain ${path}?`, verb: "Drain", text: "Its volumes move to other disks, and it gets no new ones. Once it is empty, it can be pulled.", act: () => send(false),
  });
  // Paths differ at their ends, so they wrap and are never cut.
  return h("li", { class: "disk", "data-id": id },
    h("div", {}, h("bdi", { class: "path" }, path.split(/(?=\/)/).map((part) => [h("wbr"), part])), state,
      menu(`Actions for ${path}`, [draining ? ["Stop draining", () => attempt(() => send(true))] : ["Drain", drain, "danger"]])),
    fullness(share, `Share of ${path} in use`),
    h("div", { class: "muted" },
      h("span", {}, isUp(status) ? `${percent(share)} of ${size(total)}` : "Not answering"),
      h("span", {}, counted(copies, "volume"))),
    advice && h("p", { class: "advice" }, advice));
}
