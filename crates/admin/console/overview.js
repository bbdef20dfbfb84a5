import { chart } from "./chart.js";
import { facts, fullness, h, heading, meter, refreshIfChanged, subheading } from "./dom.js";
import { copies, count, counted, day, duration, moment, percent, rate, size } from "./format.js";
import { POLL_PATIENCE_MILLISECONDS, capacityOf, isUp, watchHealth } from "./health.js";
import { admin, poll } from "./server.js";
import { describeClear } from "./storage.js";

const TRAFFIC_MILLISECONDS = 1000;

const CHARTS = [
  {
    title: "Requests a second", format: rate, least: 4,
    series: [
      { key: "reads", label: "Reads", tone: "first", isFilled: true },
      { key: "writes", label: "Writes", tone: "second", isFilled: true },
      { key: "refusals", label: "Refused", tone: "fourth" },
      { key: "failures", label: "Failed", tone: "third" },
    ],
  },
  {
    title: "Bytes a second", format: size, least: 4096, base: 1024,
    series: [
      { key: "sent_bytes", label: "Sent", tone: "first", isFilled: true },
      { key: "received_bytes", label: "Received", tone: "second", isFilled: true },
    ],
  },
  {
    title: "Time to answer", format: duration, least: 0.0004,
    series: [{ key: "p50", label: "Median", tone: "first" }, { key: "p99", label: "99th percentile", tone: "second" }],
  },
];

export function overviewPage(_, signal) {
  const cards = h("div", { class: "cards" });
  const charts = CHARTS.map(chart);
  const [note, traffic] = [h("span"), h("div", { class: "cards" }, charts.map(({ element }) => element))];
  poll(signal, TRAFFIC_MILLISECONDS, async () => {
    const samples = await admin("GET", "traffic", null, { signal, patience: POLL_PATIENCE_MILLISECONDS }).catch((error) => {
      note.textContent = error.message;
    });
    traffic.classList.toggle("stale", !samples);
    if (!samples) return;
    for (const { update } of charts) update(samples);
    note.textContent = "Through this proxy";
  });
  const details = h("div", { class: "cards filled" });
  const draw = (status) => {
    refreshIfChanged(cards, capacity(status), stored(status), repair(status));
    refreshIfChanged(details, status.policies.filter(isInUse).map(policy), encryption(status), status.targets.map(target));
  };
  return [heading("Overview"), watchHealth(signal, [cards, details], draw), cards, subheading("Traffic", note), traffic, subheading("Policies and deliveries"), details];
}

const card = (title, figure, unit, bar, pairs, note) =>
  h("section", { class: "card figure" }, h("h2", {}, title), h("p", {}, h("b", {}, figure), unit), bar, facts(pairs), note);

function capacity({ disks, shared_file_systems: shared }) {
  const { total, free, used, share } = capacityOf(disks, shared);
  return card("Capacity", size(free), `free of ${size(total)}`, fullness(share, "Share of the disks in use"), [
    ["In use", `${size(used)} (${percent(share)})`],
    ["Disks up", `${count(disks.filter(isUp).length)} of ${count(disks.length)}`],
  ]);
}

function stored({ live_bytes: live, stored_bytes: all, volumes }) {
  return card("Data", size(live), "live, in one copy", meter(live / all, "Share of the volumes that is live"), [
    ["Garbage and padding", size(Math.max(0, all - live))],
    ["Volumes", count(volumes)],
  ]);
}

const isInUse = ({ default: isDefault, volumes }) => isDefault || volumes > 0;

function policy({ name, scheme, wanted_copies: wanted, live_bytes: live, raw_bytes: raw, ...rest }) {
  const form = scheme ? `coded as ${scheme}` : `in ${copies(wanted)}`;
  const margin = rest.failures_to_spare_without_domain;
  return card(`Storage policy ${name}`, size(rest.usable_bytes), `more fit, ${form}`, null, [
    ["On the disks", size(raw)],
    ["Overhead", live ? `${(raw / live).toFixed(2)} times` : null],
    ["Waiting to be recoded", scheme || rest.waiting_bytes ? size(rest.waiting_bytes) : null],
    ["Can still lose", counted(rest.failures_to_spare, "disk")],
    [`After losing a ${rest.domain}`, rest.domain && (margin == null ? "Data at risk" : counted(margin, "disk"))],
  ]);
}

function encryption({ encryption: state }) {
  return state && card("Encryption", state.clear ? "In part" : "On", state.vault_key ? "with a root key in Vault" : "with a root key in a file", null, [
    ["Root key changed", day(state.rotated * 1000)],
    [state.clear?.is_applying ? "Still to encrypt" : "Stored in clear", describeClear(state.clear)],
  ]);
}

const TARGET_TITLES = { webhook: "Webhook", remote: "Replication to", local: "Replication within", sync: "Container sync to" };

function target({ kind, name, backlog, lag_seconds: lag, last_error: error, ...rest }) {
  return kind in TARGET_TITLES && card(`${TARGET_TITLES[kind]} ${name}`, count(backlog), rest.is_failing ? "waiting, and failing" : "waiting", null, [
    ["Lag", duration(lag)],
    ["Delivered", count(rest.delivered)],
    ["Given up", rest.given_up ? count(rest.given_up) : null],
    ["Still being listed", rest.resyncing ? counted(rest.resyncing, "container") : null],
    ["Last error", error && moment(error.unix_seconds * 1000)],
  ], error && h("p", { class: rest.is_failing ? "note error" : "note" }, `${error.container}: ${error.text}`));
}

function repair({ volumes, short_volumes: short, misplaced_volumes: misplaced }) {
  const share = volumes ? 1 - short / volumes : 1;
  // Rounding must not show 100% while a copy is missing.
  return card("Repair", `${Math.floor(share * 100)}%`, "of volumes have all copies", meter(share, "Volumes with all copies", short ? "warn" : "good"), [
    ["Short of copies", count(short)],
    ["To be moved", count(misplaced)],
  ]);
}
