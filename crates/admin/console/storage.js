// How bytes are kept: the storage policies, and encryption at rest.

import { ask, confirm, menu, notify } from "./dialogs.js";
import { badge, button, choice, facts, field, h, heading, input, muted, named, number, select, sideBySide, subheading } from "./dom.js";
import { copies, count, counted, duration, moment, size } from "./format.js";
import { loading, table } from "./parts.js";
import { admin, route } from "./server.js";

const SCHEMES = [["off", "Off: keep copies"], ["auto", "Automatic, by the disks"], "2+2", "4+2", "6+3", "8+4"];

export function storagePage() {
  const draw = table({
    titles: ["Storage policy", "Kept as", "Live data", "On the disks", "Room left"], textOf: (policy) => policy.name,
    row: (policy) => row(policy, policies.reload),
  });
  const policies = loading(h("div", { class: "card" }), async () => draw(await admin("GET", "policies")));
  return [
    heading("Storage", button("Add policy", () => add(policies.reload), { kind: "primary", symbol: "add" })),
    policies,
    subheading("Encryption", "At rest, for the whole store"),
    loading(h("div", { class: "card" }), encryption),
  ];
}

function row(policy, reload) {
  const { name, scheme, wanted_copies: wanted, hindrance } = policy;
  const retire = () => confirm({
    title: `Retire ${name}?`, verb: "Retire", text: "Its containers work as before, and no new one can have it.",
    act: () => admin("POST", route`policies/${name}/retire`).then(() => reload),
  });
  return [
    [named(name), policy.default && badge("Default", "accent"), policy.retired && badge("Retired")],
    h("div", {}, copies(wanted), scheme && h("div", { class: "muted" }, `${scheme} after ${duration(policy.erasure_after_seconds)}`),
      hindrance && h("div", { class: "error" }, `Not coded, since ${hindrance}.`)),
    size(policy.live_bytes), size(policy.raw_bytes), size(policy.usable_bytes),
    menu(`Actions for ${name}`, [
      ["Set copies", () => setCopies(policy, reload)],
      ["Set erasure coding", () => setErasure(policy, reload)],
      !policy.default && !policy.retired && ["Retire", retire, "danger"],
    ]),
  ];
}

function add(reload) {
  ask({
    title: "Add storage policy", verb: "Add",
    body: [
      field("Name", input({ name: "name", required: true }), "Letters, digits and dashes. S3 knows it as a storage class."),
      field("Copies", number("copies", "", { max: 16, placeholder: "Automatic" }), "Automatic is up to three, with erasure coding where the disks allow it."),
    ],
    act: (form) => admin("POST", "policies", { name: form.name.trim(), copies: Number(form.copies) || null }).then(() => reload),
  });
}

function setCopies({ name, wanted_copies: wanted }, reload) {
  ask({
    title: `Copies of ${name}`,
    body: [
      field("Copies", number("copies", wanted, { max: 16, required: true }), "What is stored follows in the background."),
      choice("yes", "Delete copies, if these are fewer"),
    ],
    act: (form) => admin("POST", route`policies/${name}/copies`, { copies: Number(form.copies), yes: Boolean(form.yes) }).then(() => reload),
  });
}

function setErasure({ name, erasure, erasure_after_seconds: seconds }, reload) {
  const after = seconds % 3600 === 0 ? `${seconds / 3600}h` : `${seconds}s`;
  const schemes = SCHEMES.flat().includes(erasure) ? SCHEMES : [...SCHEMES, erasure];
  ask({
    title: `Erasure coding of ${name}`,
    body: [
      h("p", {}, "The scheme 4+2 survives two lost disks, as three copies do, in half the room. It takes six disks."),
      sideBySide(field("Scheme", select("erasure", schemes, erasure)), field("Once data is older than", input({ name: "after", value: after, required: true }))),
      choice("yes", "Even if it then survives fewer lost disks"),
    ],
    act: (form) => admin("POST", route`policies/${name}/erasure`, { erasure: form.erasure, erasure_after: form.after, yes: Boolean(form.yes) }).then(() => reload),
  });
}

/** What is left from before the root key, in words. */
export function describeClear(clear) {
  if (!clear) return "Nothing";
  if (!clear.objects && !clear.is_counting) return `Up to ${size(clear.garbage_bytes)} of garbage`;
  return `${clear.is_counting ? "At least " : ""}${counted(clear.objects, "object")}, ${size(clear.bytes)}`;
}

async function encryption(reload) {
  const { encryption: state } = await admin("GET", "status");
  const part = (title, purpose, content, ...buttons) => h("section", { class: "setting", "aria-label": title },
    h("header", {}, h("h3", {}, title), h("p", { class: "muted" }, purpose)),
    h("div", { class: "state" }, h("div", {}, content), h("div", { class: "actions" }, buttons)));
  const step = (verb, name, title, text) => button(verb, () => confirm({
    title, verb, text, isDangerous: name === "rotate-tokens",
    act: async () => {
      await admin("POST", `encryption/${name}`);
      notify("Done.");
      return reload;
    },
  }), { kind: name === "rotate-tokens" && "danger" });
  const tokens = part("Tokens and sessions", "One secret signs them all.", muted("Replace it if it may have leaked."),
    step("End all", "rotate-tokens", "End every token and session?", "Every client signs in again, and so do you. Keys go on working."));
  const rootKey = (...rest) => part("Root key", "It wraps the keys of all objects. If it is lost, so are they.", ...rest);
  if (!state) {
    return [rootKey([badge("Off"), " Make a key with ", h("code", {}, "apus encryption keygen"), ", name it in ", h("code", {}, "encryption.key_file"), ", and restart."]), tokens];
  }
  const keys = await admin("GET", "encryption/keys");
  const addKey = () => ask({
    title: "Add a named key", verb: "Add", body: field("Name", input({ name: "name", required: true }), "A key can never be removed."),
    act: ({ name }) => admin("POST", "encryption/keys", { name: name.trim() }).then(() => reload),
  });
  return [
    rootKey([badge("On", "good"), facts([
      ["Kept in", state.vault_key ? `Vault, as ${state.vault_key}` : "A file"], ["Last changed", moment(state.rotated * 1000)], ["Keys in its ring", count(state.keys)],
    ])], step("Rotate", "rotate", "Rotate the root key?",
      "First give every proxy the new key as encryption.key_file and the old one as encryption.former_key_file. This then wraps the ring with the new one. No data is rewritten.")),
    part("Stored in clear", "What was written before the store had a root key.",
      [state.clear?.is_applying && [badge("Being encrypted", "accent"), " "], describeClear(state.clear)],
      state.clear && !state.clear.is_applying && step("Encrypt", "apply", "Encrypt what is stored in clear?", "It is rewritten in the background, and stays readable.")),
    part("Named keys", "A container or a client can choose one, as with SSE-KMS.",
      keys.length ? h("div", { class: "actions" }, keys.map(({ name }) => badge(name))) : muted("None"), button("Add key", addKey)),
    tokens,
  ];
}
