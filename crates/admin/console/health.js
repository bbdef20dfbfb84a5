// What the store's status means, in words.

import { confirm, notify } from "./dialogs.js";
import { button, h, icon, prose, refreshIfChanged } from "./dom.js";
import { counted, duration } from "./format.js";
import { linkTo } from "./routes.js";
import { admin, poll, recentStatus } from "./server.js";

const STATUS_MILLISECONDS = 3000;
/** The server answers within three seconds, if need be with its last survey. */
export const POLL_PATIENCE_MILLISECONDS = 8000;
/** A survey is reused for a minute at most. */
const STALE_SECONDS = 120;
const DAMAGED_NAMED = 10;
/** The problems that leave everything readable and writable. */
const MILD = ["short_volumes", "crowded_volumes", "policy_lacks_disks", "catalog_log_short"];
/** The warnings that keep the store from being called healthy. */
const WORRYING = ["disks_down", "target_failing", "erasure_exposed", "root_key", "repair_outage", "repair_full", "destruction_held"];

export const isUp = (disk) => disk.state === "up";

/** Folders on one file system all report its room, which counts once. */
export function capacityOf(disks, sharedFileSystems = []) {
  const fileSystem = (disk) => sharedFileSystems.find((ids) => ids.includes(disk.id)) ?? disk;
  const distinct = [...new Map(disks.filter(isUp).map((disk) => [fileSystem(disk), disk])).values()];
  const [total, free] = ["capacity_bytes", "free_bytes"].map((key) => distinct.reduce((sum, disk) => sum + disk[key], 0));
  return { total, free, used: total - free, share: total ? 1 - free / total : 0 };
}

const release = () => confirm({
  title: "Release the brakes on repair?", verb: "Release", text: "Repair then copies all that the disks which are down had, even if it fills the others.",
  act: () => admin("POST", "repair/release").then(() => notify("The brakes are off.")),
});

/** A way to what mends a finding. */
function remedy({ kind }, { damaged }) {
  if (["repair_outage", "repair_full"].includes(kind)) return h("p", {}, button("Release the brakes", release, { kind: "small" }));
  if (kind === "damaged_objects") {
    return h("ul", {}, damaged.slice(0, DAMAGED_NAMED).map(({ account, container, name }) => h("li", {}, h("bdi", {}, `${account}/${container}/${name}`))));
  }
  const page = { disks_down: "disks", stored_in_clear: "storage", erasure_hindered: "storage", policy_lacks_disks: "storage" }[kind];
  return page && location.hash !== linkTo(page) && h("a", { href: linkTo(page) }, `Go to ${page[0].toUpperCase()}${page.slice(1)}`);
}

/** The banner's tone, title and text. */
function verdictOn({ problems, warnings }, ageSeconds) {
  if (ageSeconds > STALE_SECONDS) return ["bad", "No recent status", `The last survey of the disks ended ${duration(ageSeconds)} ago. A disk or the catalog may hang.`];
  if (problems.some(({ kind }) => !MILD.includes(kind))) return ["bad", "Needs attention", "Some requests fail, or data is at risk."];
  if (problems.length || warnings.some(({ kind }) => WORRYING.includes(kind))) return ["warn", "Degraded", "Objects can be read and written, and something needs a look."];
  return ["good", "Healthy", "Every disk is up, and every volume has all its copies."];
}

/** A banner and a list of findings that follow the status. `figures` are dimmed while there is none. */
export function watchHealth(signal, figures, onStatus) {
  const banner = h("section", { class: "banner", role: "status" }, h("p", {}, "Checking the disks…"));
  const findings = h("ul", { class: "findings card", "aria-label": "Findings" });
  // What needs no haste is folded away.
  const [count, notes] = [h("summary"), h("ul", { class: "findings card" })];
  const folded = h("details", { class: "notes", hidden: true }, count, notes);
  const say = (tone, title, detail) => {
    banner.className = `banner ${tone}`;
    refreshIfChanged(banner, icon(tone === "good" ? "check" : "warning"), h("p", {}, h("b", {}, title), detail));
  };
  poll(signal, STATUS_MILLISECONDS, async () => {
    const [status, ageSeconds] = await recentStatus({ signal, patience: POLL_PATIENCE_MILLISECONDS }).catch((error) => {
      say("bad", "No status", [error.message, figures[0].hasChildNodes() && " The figures below are the last that it gave."]);
      return [];
    });
    for (const element of [...figures, findings, folded]) element.classList.toggle("stale", !status);
    if (!status) return;
    const item = (isProblem) => (finding) => {
      const tone = isProblem && !MILD.includes(finding.kind) ? "bad" : isProblem || WORRYING.includes(finding.kind) ? "warn" : "";
      return h("li", { class: tone }, icon(tone ? "warning" : "info"), h("div", {},
        h("p", {}, finding.summary), finding.cause && h("p", { class: "muted" }, finding.cause),
        h("p", { class: "muted" }, prose(finding.advice)), remedy(finding, status)));
    };
    const { worrying = [], others = [] } = Object.groupBy(status.warnings, ({ kind }) => (WORRYING.includes(kind) ? "worrying" : "others"));
    say(...verdictOn(status, ageSeconds));
    refreshIfChanged(findings, status.problems.map(item(true)), worrying.map(item(false)));
    refreshIfChanged(notes, others.map(item(false)));
    refreshIfChanged(count, counted(others.length, findings.hasChildNodes() ? "more warning" : "warning"));
    folded.hidden = !others.length;
    onStatus(status);
  });
  return h("div", { class: "health" }, banner, findings, folded);
}
