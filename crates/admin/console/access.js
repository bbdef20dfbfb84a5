// The cards of a container's settings that say who may use it, and the editor of access policies.

import { ask, confirm } from "./dialogs.js";
import { badge, button, choice, facts, field, h, input, muted, select, textarea } from "./dom.js";
import { putSetting, s3, setting, swift, targetOf } from "./server.js";
import { all } from "./xml.js";

const EVERYONE = ".r:*";
const LISTINGS = ".rlistings";
/** In Swift's ACL, the entries after this one are S3's grants. */
const S3_GRANTS = ".s3";
const READING = ["s3:ListBucket", "s3:GetBucketLocation", "s3:GetObject"];
const WRITING = [...READING, "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"];
const BLOCKS = {
  BlockPublicAcls: "Refuse new public ACLs",
  IgnorePublicAcls: "Ignore public ACLs",
  BlockPublicPolicy: "Refuse a new public policy",
  RestrictPublicBuckets: "Keep a public policy within the account",
};

const entriesOf = (acl) => (acl ?? "").split(",").map((entry) => entry.trim()).filter(Boolean);

export async function accessCard(place, reload) {
  const [{ headers }, status] = await Promise.all([swift("HEAD", place), setting(place, "policyStatus").catch(() => null)]);
  const [readers, writers] = ["read", "write"].map((kind) => entriesOf(headers.get(`x-container-${kind}`)));
  const isPublic = readers.includes(EVERYONE);
  const others = readers.filter((entry) => entry !== EVERYONE);
  const header = (kind, entries) => (entries.length ? [`X-Container-${kind}`, entries.join(",")] : [`X-Remove-Container-${kind}`, "x"]);
  const edit = () => ask({
    title: "Sharing",
    body: [
      choice("isPublic", "Anyone may download its objects, without signing in", isPublic),
      field("Readers", input({ name: "readers", value: others.join(", "), placeholder: "account:user, group" })),
      field("Writers", input({ name: "writers", value: writers.join(", "), placeholder: "account:user, group" }), "Users, accounts or groups, with commas between them."),
    ],
    act: async (form) => {
      const wanted = entriesOf(form.readers).filter((entry) => form.isPublic || !isPublic || entry !== LISTINGS);
      const isS3s = isPublic && readers.slice(0, readers.indexOf(EVERYONE)).includes(S3_GRANTS);
      if (form.isPublic) wanted.splice(isS3s ? wanted.length : 0, 0, EVERYONE);
      await swift("POST", place, { headers: Object.fromEntries([header("Read", wanted), header("Write", entriesOf(form.writers))]) });
      return reload;
    },
  });
  const names = (entries) => {
    const shown = entries.filter((entry) => ![S3_GRANTS, LISTINGS].includes(entry));
    return shown.length ? h("bdi", {}, shown.join(", ")) : null;
  };
  const address = isPublic ? h("code", {}, `${new URL(targetOf(place), location.href).href}/`) : null;
  const state = isPublic || status?.document.IsPublic === "true"
    ? [badge("Public", "warn"), !isPublic && " By its access policy, or an ACL of S3’s."]
    : badge(readers.length + writers.length ? "Shared" : "Private");
  return [[state, facts([["Address", address], ["Readers", names(others)], ["Writers", names(writers)]])], button("Edit", edit)];
}

/** The fields of a policy. `examples` has statements by their titles. */
export function policyFields(text, examples, label = "Policy") {
  const editor = textarea({ name: "policy", required: label === "Policy" }, pretty(text));
  const picker = select(null, [["", "Choose…"], ...Object.keys(examples)]);
  picker.addEventListener("change", () => {
    if (picker.value) editor.value = JSON.stringify({ Version: "2012-10-17", Statement: [examples[picker.value]] }, null, 2);
  });
  return [field(label, editor), field("Start from an example", picker)];
}

/** Only what is all on one line is laid out again. */
function pretty(text) {
  try {
    return text.includes("\n") ? text : JSON.stringify(JSON.parse(text), null, 2);
  } catch {
    return text;
  }
}

const resources = (bucket) => [`arn:aws:s3:::${bucket}`, `arn:aws:s3:::${bucket}/*`];

/** For a user or a key. */
export const CALLERS_EXAMPLES = {
  "Read one container": { Effect: "Allow", Action: READING, Resource: resources("CONTAINER") },
  "Read and write one container": { Effect: "Allow", Action: WRITING, Resource: resources("CONTAINER") },
  "Never delete a version": { Effect: "Deny", Action: "s3:DeleteObjectVersion", Resource: "*" },
};

export async function policyCard(place, reload) {
  const { text } = await setting(place, "policy");
  const Resource = resources(place.container);
  const Principal = { AWS: "arn:aws:iam::ACCOUNT:user/USER" };
  const examples = {
    "Anyone may download from a folder": { Effect: "Allow", Principal: "*", Action: "s3:GetObject", Resource: `${Resource[0]}/public/*` },
    "One user may read": { Effect: "Allow", Principal, Action: READING, Resource },
    "One user may read and write": { Effect: "Allow", Principal, Action: WRITING, Resource },
    "Nobody may delete a version": { Effect: "Deny", Principal: "*", Action: "s3:DeleteObjectVersion", Resource: Resource[1] },
  };
  const edit = () => ask({
    title: "Access policy", isWide: true, body: policyFields(text, examples),
    act: ({ policy }) => s3("PUT", place, { query: { policy: "" }, body: policy }).then(() => reload),
  });
  if (!text) return [muted("None"), button("Add", edit)];
  const remove = () => confirm({
    title: "Remove the access policy?", verb: "Remove", text: "What it allows and what it denies both end.",
    act: () => putSetting(place, "policy").then(() => reload),
  });
  const line = (statement) => {
    const actions = statement.Action ? all(statement.Action).join(", ") : `all but ${all(statement.NotAction).join(", ")}`;
    const whom = statement.Principal ? all(statement.Principal.AWS ?? statement.Principal).map((it) => (it === "*" ? "everyone" : it)).join(", ") : "all but some";
    const where = statement.Resource ? all(statement.Resource).map((arn) => arn.replace("arn:aws:s3:::", "")).join(", ") : "all but some objects";
    return h("li", {}, h("div", {}, badge(statement.Effect, statement.Effect === "Deny" ? "bad" : "good"), " ", actions,
      h("div", { class: "muted" }, `For ${whom}, in ${where}${statement.Condition ? ", on conditions" : ""}`)));
  };
  return [h("ul", { class: "rules" }, all(JSON.parse(text).Statement).map(line)), button("Edit", edit), button("Remove", remove, { kind: "danger" })];
}

export async function publicBlockCard(place, reload) {
  const { document } = await setting(place, "publicAccessBlock");
  const on = Object.keys(BLOCKS).filter((name) => document[name] === "true");
  const edit = () => ask({
    title: "Public access block",
    body: [h("p", {}, "Temporary links go on working."), Object.entries(BLOCKS).map(([name, label]) => choice(name, label, on.includes(name)))],
    act: async (form) => {
      const switches = Object.fromEntries(Object.keys(BLOCKS).map((name) => [name, name in form]));
      await putSetting(place, "publicAccessBlock", Object.keys(form).length ? { PublicAccessBlockConfiguration: switches } : null);
      return reload;
    },
  });
  const state = on.length === 4 ? badge("On", "good") : on.length ? [badge("In part", "good"), ` ${on.map((name) => BLOCKS[name]).join(". ")}.`] : badge("Off");
  return [state, button("Edit", edit)];
}
