// A container's settings. Each card reads and changes one of them.

import { accessCard, policyCard, publicBlockCard } from "./access.js";
import { askToDeleteContainers } from "./containers.js";
import { ask, confirm } from "./dialogs.js";
import { badge, button, choice, crumbs, field, h, heading, input, muted, named, number, select, sideBySide } from "./dom.js";
import { counted, exactSize, moment } from "./format.js";
import { loading } from "./parts.js";
import { quotaFields, readQuota } from "./quota.js";
import { go, linkTo, linkToAccount } from "./routes.js";
import { eventsCard, lifecycleCard, replicationCard } from "./rules.js";
import { admin, choices, putSetting, route, s3, setting, swift } from "./server.js";
import { session } from "./session.js";
import { MODES } from "./versions.js";
import { all } from "./xml.js";

const UPLOADS_SHOWN = 20;

/** Each card has a title, a sentence, and a function that gives its state and its buttons. */
const GROUPS = {
  Protection: [
    ["Versioning", "Keeps what is replaced or deleted, so that it can be restored.", versioningCard],
    ["Object lock", "Keeps versions from being deleted or changed, even by an admin.", lockCard],
    ["Encryption", "How new objects are encrypted on the disks.", encryptionCard],
  ],
  Access: [
    ["Sharing", "Who may use it, beside the account’s owners.", accessCard],
    ["Access policy", "Allows and denies more finely, in Amazon’s language.", policyCard],
    ["Public access block", "Guards against opening it to everyone by mistake.", publicBlockCard],
  ],
  Rules: [
    ["Lifecycle", "Deletes objects as they age, or moves them to another storage policy.", lifecycleCard],
    ["Replication", "Copies each version to another container or site.", replicationCard],
    ["Events", "Tells a webhook of each change.", eventsCard],
  ],
  Space: [
    ["Storage policy", "How many copies its objects have.", storageCard],
    ["Quota", "Writes beyond it are refused.", quotaCard],
    ["Unfinished uploads", "Their parts take room until they are finished or aborted.", uploadsCard],
  ],
};

export function settingsPage(place) {
  const states = [];
  // One setting can change another, as object lock does versioning.
  const reload = () => states.forEach((state) => state.reload());
  const card = ([title, purpose, load]) => {
    states.push(loading(h("div", { class: "state" }), async () => {
      const [state, ...buttons] = await load(place, reload);
      return [h("div", {}, state), h("div", { class: "actions" }, buttons)];
    }));
    return h("section", { class: "setting", "aria-label": title }, h("header", {}, h("h3", {}, title), h("p", { class: "muted" }, purpose)), states.at(-1));
  };
  const remove = () => askToDeleteContainers(place.account, [place.container], (isGone) => isGone && go("files", { account: place.account }));
  return [
    crumbs([linkToAccount(place.account), [place.container, linkTo("files", place)]]),
    heading("Settings", button("Delete container", remove, { kind: "danger", symbol: "delete" })),
    Object.entries(GROUPS).map(([title, cards]) => [h("h2", { class: "group" }, title), h("div", { class: "card" }, cards.map(card))]),
  ];
}

const setVersioning = (place, isOn) => swift("POST", place, { headers: { "X-Versions-Enabled": String(isOn) } });

async function versioningCard(place, reload) {
  const { headers } = await swift("HEAD", place);
  const archive = headers.get("x-versions-location") ?? headers.get("x-history-location");
  if (archive) return [["Older versions go to the container ", h("bdi", {}, archive), "."]];
  const state = headers.get("x-versions-enabled");
  const isOn = state === "True";
  const change = () => confirm({
    title: isOn ? "Suspend versioning?" : "Switch versioning on?", verb: isOn ? "Suspend" : "Switch on", isDangerous: isOn,
    text: isOn ? "New writes then replace objects for good. The versions that exist stay." : "Old versions take room until you or a lifecycle rule delete them.",
    act: () => setVersioning(place, !isOn).then(() => reload),
  });
  return [isOn ? badge("On", "good") : badge(state ? "Suspended" : "Off"), button(isOn ? "Suspend" : "Switch on", change)];
}

async function lockCard(place, reload) {
  const { ObjectLockEnabled: isOn, Rule: rule } = (await setting(place, "object-lock")).document;
  const { Mode: mode = "", Days: days, Years: years } = rule?.DefaultRetention ?? {};
  const edit = () => ask({
    title: "Object lock", verb: isOn ? "Save" : "Switch on for good", isDangerous: !isOn,
    body: [
      !isOn && h("p", {}, "This switches versioning on too. Neither can be switched off again."),
      field("Default retention", select("mode", [["", "None"], ...MODES], mode), "Each new version gets it, unless it asks for its own."),
      sideBySide(field("Period", number("length", days ?? years ?? 30, { required: true })), field("Unit", select("unit", ["Days", "Years"], years && "Years"))),
    ],
    act: async (form) => {
      if (!isOn) await setVersioning(place, true);
      const Rule = form.mode ? { DefaultRetention: { Mode: form.mode, [form.unit]: form.length } } : null;
      await putSetting(place, "object-lock", { ObjectLockConfiguration: { ObjectLockEnabled: "Enabled", Rule } });
      return reload;
    },
  });
  const retention = mode ? `New versions are kept for ${days ? counted(Number(days), "day") : counted(Number(years), "year")}, in ${mode.toLowerCase()} mode.` : "No default retention.";
  return [isOn ? [badge("On", "good"), " ", retention] : badge("Off"), button(isOn ? "Edit" : "Switch on", edit)];
}

async function encryptionCard(place, reload) {
  const [{ document: { Rule: rule = {} } }, offered] = await Promise.all([setting(place, "encryption"), choices(place.account)]);
  if (!offered.is_encrypted) return [[badge("Off"), " The store has no root key, which the operator sets."]];
  const wanted = rule.ApplyServerSideEncryptionByDefault;
  const key = wanted?.SSEAlgorithm === "aws:kms" ? wanted.KMSMasterKeyID ?? "aws/s3" : "";
  const edit = () => {
    const known = h("datalist", { id: "known-keys" });
    if (session.is_admin) admin("GET", "encryption/keys").then((keys) => known.append(...keys.map(({ name }) => h("option", { value: name }))), () => null);
    ask({
      title: "Encryption",
      body: [
        field("Named key", input({ name: "key", value: key, list: "known-keys", placeholder: "None" }),
          "A key of the store’s or of Vault’s. It wraps each new object’s own key, as SSE-KMS does."),
        known, choice("blocks", "Refuse keys that clients bring (SSE-C)", rule.BlockedEncryptionTypes),
      ],
      act: async (form) => {
        const Rule = {
          ApplyServerSideEncryptionByDefault: form.key.trim() ? { SSEAlgorithm: "aws:kms", KMSMasterKeyID: form.key.trim() } : { SSEAlgorithm: "AES256" },
          BucketKeyEnabled: rule.BucketKeyEnabled, BlockedEncryptionTypes: form.blocks && { EncryptionType: "SSE-C" },
        };
        await putSetting(place, "encryption", { ServerSideEncryptionConfiguration: { Rule } });
        return reload;
      },
    });
  };
  const state = [badge("On", "good"), key ? [" With the key ", h("bdi", {}, key), "."] : " With the store’s key.", rule.BlockedEncryptionTypes && " Clients’ own keys are refused."];
  return [state, button("Edit", edit)];
}

async function storageCard(place, reload) {
  const [{ headers }, { policies }] = await Promise.all([swift("HEAD", place), choices(place.account)]);
  const present = headers.get("x-storage-policy");
  const others = policies.filter((name) => name !== present);
  const move = () => ask({
    title: "Move to another storage policy", verb: "Move",
    body: [
      h("p", {}, "The container stays in use, and its bytes follow in the background."),
      field("Storage policy", select("policy", others)), choice("yes", "Even if it then survives fewer lost disks"),
    ],
    act: ({ policy, yes }) => admin("POST", route`policies/${policy}/containers`, { ...place, yes: Boolean(yes) }).then(() => reload),
  });
  return [present, session.is_admin && others.length > 0 && button("Move", move)];
}

async function quotaCard(place, reload) {
  const { headers } = await swift("HEAD", place);
  const [bytes, objects] = ["bytes", "count"].map((name) => headers.get(`x-container-meta-quota-${name}`)).map((text) => text && Number(text));
  const header = (name, limit) => [`X-${limit == null ? "Remove-" : ""}Container-Meta-Quota-${name}`, String(limit ?? "x")];
  const edit = () => ask({
    title: "Quota", body: quotaFields(bytes, objects),
    act: async (form) => {
      const wanted = readQuota(form);
      await swift("POST", place, { headers: Object.fromEntries([header("Bytes", wanted.bytes), header("Count", wanted.objects)]) });
      return reload;
    },
  });
  const limits = [bytes != null && exactSize(bytes), objects != null && counted(objects, "object")].filter(Boolean);
  return [limits.length ? `At most ${limits.join(" and ")}.` : muted("None"), button("Edit", edit)];
}

async function uploadsCard(place, reload) {
  const { document } = await s3("GET", place, { query: { uploads: "", "max-uploads": UPLOADS_SHOWN, "encoding-type": "url" } });
  const line = ({ Key: key, UploadId: uploadId, Initiated: begun }) => {
    const object = decodeURIComponent(key.replaceAll("+", " "));
    const abort = () => confirm({
      title: "Abort this upload?", verb: "Abort", text: "Its parts are deleted. If it is still running, it fails.",
      act: () => s3("DELETE", { ...place, object }, { query: { uploadId } }).then(() => reload),
    });
    return h("li", {}, h("div", {}, named(object), muted(`Begun ${moment(begun)}`)), button("Abort", abort, { kind: "quiet small danger" }));
  };
  const uploads = all(document.Upload);
  if (!uploads.length) return [muted("None")];
  return [[h("ul", { class: "rules" }, uploads.map(line)), document.IsTruncated === "true" && muted("There are more. A lifecycle rule can abort them all.")]];
}
