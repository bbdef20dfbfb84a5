// The map of regions, zones, nodes and disks.

import { badge, fullness, h, heading, icon, named, show } from "./dom.js";
import { counted, percent, size } from "./format.js";
import { capacityOf, isUp, watchHealth } from "./health.js";

export function disksPage(_, signal) {
  const map = h("div", { class: "map" });
  const draw = ({ disks }) => show(map, grouped(disks, "region").map(region));
  return [heading("Disks"), watchHealth(signal, draw), map];
}

const byName = (first, second) => first.localeCompare(second, undefined, { numeric: true });
const grouped = (disks, key) => [...Map.groupBy(disks, (disk) => disk[key])].sort(([first], [second]) => byName(first, second));

function totals(disks) {
  const { used, total } = capacityOf(disks);
  return h("p", { class: "muted" }, counted(disks.length, "disk"), total > 0 && ` · ${size(used)} of ${size(total)}`);
}

const region = ([name, disks]) => h("section", { class: "region" },
  name !== "" && h("header", { class: "subheading" }, h("h2", {}, "Region ", named(name)), totals(disks)),
  h("div", { class: "zones" }, grouped(disks, "zone").map(zone)));

const zone = ([name, disks]) => h("section", { class: name ? "zone bounded" : "zone" },
  name !== "" && h("header", {}, h("h3", {}, "Zone ", named(name)), totals(disks)),
  h("div", { class: "nodes" }, grouped(disks, "node").map(node)));

const node = ([name, disks]) => h("section", { class: "card node" },
  h("header", {}, icon("disk"), h("h4", {}, named(name || "This node"))),
  h("ul", {}, disks.sort((first, second) => byName(first.path, second.path)).map(disk)));

function disk(status) {
  const { total, share } = capacityOf([status]);
  const state = !isUp(status) ? badge(status.state, "bad") : status.draining ? badge(status.copies ? "draining" : "drained", "warn") : badge("up", "good");
  return h("li", { class: "disk" },
    h("div", {}, named(status.path), state),
    fullness(share, `Share of ${status.path} in use`),
    h("div", { class: "muted" },
      h("span", {}, isUp(status) ? `${percent(share)} of ${size(total)}` : "Not answering"),
      h("span", {}, counted(status.copies, "volume"))));
}
