// What the store's status means, in words.

import { h, icon, show } from "./dom.js";
import { counted } from "./format.js";
import { admin, poll } from "./server.js";

const STATUS_MILLISECONDS = 3000;
const DISKS_NAMED = 3;
const STOPS_WRITES = ["catalog", "catalog_full", "too_few_disks", "disks_full", "uploads_stalled"];

export const isUp = (disk) => disk.state === "up";

export function capacityOf(disks) {
  const sum = (key) => disks.filter(isUp).reduce((total, disk) => total + disk[key], 0);
  const [total, free] = [sum("capacity_bytes"), sum("free_bytes")];
  return { total, free, used: total - free, share: total ? 1 - free / total : 0 };
}

function verdictOn(status) {
  const down = status.disks.filter((disk) => !isUp(disk));
  const names = down.slice(0, DISKS_NAMED).map(({ path, node }) => (node ? `${path} on ${node}` : path));
  const faults = [
    status.unreadable_volumes && `No copy of ${counted(status.unreadable_volumes, "volume")} can be read.`,
    status.damaged.length && `Damaged in every copy: ${counted(status.damaged.length, "object")}. apus status names them.`,
    ...status.problems.filter(({ kind }) => STOPS_WRITES.includes(kind)).map(({ summary, advice }) => `${summary} ${advice}`),
    status.rollback && "The catalog went backwards, so nothing is deleted until you reconcile it.",
  ].filter(Boolean);
  const worries = [
    status.problems.find(({ kind }) => kind === "policy_lacks_disks")?.summary,
    status.short_volumes && `${counted(status.short_volumes, "volume")} short of copies.`,
    status.crowded_volumes && `${counted(status.crowded_volumes, "volume")} with copies too close together.`,
    ...status.warnings.filter(({ kind }) => kind === "target_failing").map(({ summary }) => summary),
    down.length && `${counted(down.length, "disk")} out of service: ${names.join(", ")}${down.length > DISKS_NAMED ? "…" : "."}`,
  ].filter(Boolean);
  if (faults.length) return ["bad", "Needs attention", [...faults, ...worries].join(" ")];
  if (worries.length) return ["warn", "Degraded", worries.join(" ")];
  return ["good", "Healthy", "Every disk is up, and every volume has all its copies."];
}

/** A banner that follows the status, and passes each new one on. */
export function watchHealth(signal, onStatus) {
  const banner = h("section", { class: "banner", role: "status" }, h("p", {}, "Checking the disks…"));
  const say = (tone, title, detail) => {
    if (banner.textContent === title + detail) return;
    banner.className = `banner ${tone}`;
    show(banner, icon(tone === "good" ? "check" : "warning"), h("p", {}, h("b", {}, title), detail));
  };
  poll(signal, STATUS_MILLISECONDS, async () => {
    const status = await admin("GET", "recent-status").catch((error) => say("bad", "No status", error.message));
    if (!status) return;
    say(...verdictOn(status));
    onStatus(status);
  });
  return banner;
}
