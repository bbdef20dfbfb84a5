// Lifecycle, replication and events: the settings that are lists of rules. Editing a rule keeps the parts of it that
// its form doesn't show, since a client of S3 may have set more.

import { ask, confirm, menu } from "./dialogs.js";
import { badge, button, choice, field, h, input, muted, number, select, sideBySide } from "./dom.js";
import { counted, size } from "./format.js";
import { choices, putSetting, setting, swift } from "./server.js";
import { all } from "./xml.js";

const MINIMUM = "x-amz-transition-default-minimum-object-size";
const BUCKET_ARN = "arn:aws:s3:::";
/** Any role that starts so means a destination in this store. */
const THIS_STORE = "arn:aws:iam::apus:role/replication";
const EVENTS = { "s3:ObjectCreated:*": "Uploads", "s3:ObjectRemoved:*": "Deletions", "s3:LifecycleExpiration:*": "Expiries" };
const EVENT_FORMS = { QueueConfiguration: "Queue", TopicConfiguration: "Topic", CloudFunctionConfiguration: "CloudFunction" };

/**
 * A card's state and button. `read` gives a stored setting's rules, `write` stores others, and `describe` gives a rule's
 * two lines. `form` gives a rule's fields, and a function that makes the new rule of what was entered.
 */
async function ruleCard({ place, name, reload, title, read, write, describe, form, hindrance }) {
  const change = async (former, next, entered) => {
    // Someone else's rules must not be lost, so this starts from what is stored now.
    const stored = await setting(place, name);
    const rules = read(stored.document);
    const index = former ? rules.findIndex((rule) => JSON.stringify(rule) === JSON.stringify(former)) : rules.length;
    if (index < 0) {
      reload();
      throw new Error("Someone has changed this rule meanwhile. Cancel, and look at it again.");
    }
    await write(rules.toSpliced(index, 1, ...all(next)), stored, entered);
    return reload;
  };
  const { document } = await setting(place, name);
  const edit = (rule) => {
    const [body, make] = form(rule ?? {}, document);
    ask({ title, body, isWide: true, act: (entered) => change(rule, make(entered), entered) });
  };
  const line = (rule) => {
    const [what, which] = describe(rule, document);
    const isOff = rule.Status === "Disabled";
    const remove = () => confirm({ title: "Remove this rule?", verb: "Remove", text: what, act: () => change(rule, null) });
    return h("li", {}, h("div", {}, isOff && [badge("Off"), " "], what, h("div", { class: "muted" }, which)),
      menu("Actions for this rule", [["Edit", () => edit(rule)], ["Remove", remove, "danger"]]));
  };
  const rules = read(document);
  return [
    [rules.length > 0 && h("ul", { class: "rules" }, rules.map(line)), (hindrance || !rules.length) && muted(hindrance || "None")],
    !hindrance && button("Add rule", () => edit()),
  ];
}

const criteriaOf = (rule) => ({ Prefix: rule.Prefix, ...(rule.Filter?.And ?? rule.Filter) });

function withPrefix(rule, prefix) {
  const criteria = { ...criteriaOf(rule), Prefix: prefix || null };
  const isSeveral = Object.values(criteria).flatMap(all).length > 1;
  return { ...rule, Prefix: null, Filter: isSeveral ? { And: criteria } : criteria };
}

function selection(rule) {
  const { Prefix: prefix, Tag: tags, ObjectSizeGreaterThan: least, ObjectSizeLessThan: most } = criteriaOf(rule);
  return [
    prefix ? `Names that start with “${prefix}”` : "All objects", ...all(tags).map(({ Key, Value }) => `tagged ${Key}=${Value}`),
    least && `over ${size(Number(least))}`, most && `under ${size(Number(most))}`,
  ].filter(Boolean).join(", ");
}

const prefixField = (value) => field("Names that start with", input({ name: "prefix", value, placeholder: "Any name" }));
const switchField = (rule) => choice("isOn", "The rule is in force", rule.Status !== "Disabled");
const status = (isOn) => ({ Status: isOn ? "Enabled" : "Disabled" });
const when = (days, date) => (date ? `on ${date.slice(0, 10)}` : `after ${counted(Number(days), "day")}`);
/** S3 spells a storage policy's name so. */
const classOf = (policy) => policy.toUpperCase().replaceAll("-", "_");

export async function lifecycleCard(place, reload) {
  const { policies } = await choices(place.account);
  const policyOf = (storageClass) => policies.find((policy) => classOf(policy) === storageClass) ?? storageClass;
  return ruleCard({
    place, reload, name: "lifecycle", title: "Lifecycle rule",
    read: (document) => all(document.Rule),
    write: (rules, { headers }) => putSetting(place, "lifecycle", rules.length ? { LifecycleConfiguration: { Rule: rules } } : null, { [MINIMUM]: headers.get(MINIMUM) }),
    describe: (rule) => {
      const { Expiration: end = {}, NoncurrentVersionExpiration: old, AbortIncompleteMultipartUpload: abort } = rule;
      const steps = [
        ...all(rule.Transition).map((it) => `Move to ${policyOf(it.StorageClass)} ${when(it.Days, it.Date)}.`),
        (end.Days || end.Date) && `Delete ${when(end.Days, end.Date)}.`,
        ...all(rule.NoncurrentVersionTransition).map((it) => `Move old versions to ${policyOf(it.StorageClass)} ${when(it.NoncurrentDays)}.`),
        old && `Delete old versions ${when(old.NoncurrentDays)}${old.NewerNoncurrentVersions ? `, but for the newest ${old.NewerNoncurrentVersions}` : ""}.`,
        end.ExpiredObjectDeleteMarker === "true" && "Remove the marks of deletions that hide nothing.",
        abort && `Abort unfinished uploads ${when(abort.DaysAfterInitiation)}.`,
      ];
      return [steps.filter(Boolean).join(" "), selection(rule)];
    },
    form: (rule) => lifecycleForm(rule, policies),
  });
}

function lifecycleForm(rule, policies) {
  const days = (label, name, value, min = 1) => field(label, number(name, value, { placeholder: "Never", min }));
  const move = all(rule.Transition).find((transition) => transition.Days != null);
  const classes = new Map([...all(move?.StorageClass).map((name) => [name, name]), ...policies.map((policy) => [classOf(policy), policy])]);
  const body = [
    prefixField(criteriaOf(rule).Prefix),
    sideBySide(
      days("Delete objects after days", "end", rule.Expiration?.Days),
      days("Abort unfinished uploads after days", "abort", rule.AbortIncompleteMultipartUpload?.DaysAfterInitiation)),
    sideBySide(
      days("Delete old versions after days", "old", rule.NoncurrentVersionExpiration?.NoncurrentDays),
      field("But keep the newest", number("kept", rule.NoncurrentVersionExpiration?.NewerNoncurrentVersions, { placeholder: "None" }))),
    (classes.size > 1 || move) && sideBySide(days("Move objects after days", "move", move?.Days, 0), field("To the storage policy", select("target", [...classes], move?.StorageClass))),
    switchField(rule),
  ];
  return [body, (form) => ({
    ...withPrefix(rule, form.prefix), ...status(form.isOn),
    Expiration: form.end ? { Days: form.end } : rule.Expiration?.Days ? null : rule.Expiration,
    NoncurrentVersionExpiration: form.old ? { NoncurrentDays: form.old, NewerNoncurrentVersions: form.kept || null } : null,
    AbortIncompleteMultipartUpload: form.abort ? { DaysAfterInitiation: form.abort } : null,
    Transition: [...(form.move ? [{ Days: form.move, StorageClass: form.target }] : []), ...all(rule.Transition).filter((other) => other !== move)],
  })];
}

export async function replicationCard(place, reload) {
  const [{ remotes }, { headers }] = await Promise.all([choices(place.account), swift("HEAD", place)]);
  const siteOf = (role) => (role.startsWith("arn:aws:iam:") ? "this store" : role);
  const bucketOf = (rule) => rule.Destination?.Bucket.slice(BUCKET_ARN.length);
  const takesMarkers = (rule) => (rule.DeleteMarkerReplication ? rule.DeleteMarkerReplication.Status === "Enabled" : rule.Filter == null);
  return ruleCard({
    place, reload, name: "replication", title: "Replication rule",
    hindrance: headers.get("x-versions-enabled") !== "True" && "Switch versioning on first.",
    read: (document) => all(document.Rule),
    write: (rules, { document }, form) =>
      putSetting(place, "replication", rules.length ? { ReplicationConfiguration: { Role: form?.role ?? document.Role, Rule: rules } } : null),
    describe: (rule, { Role: role }) => [`Copy to ${bucketOf(rule)} at ${siteOf(role)}${takesMarkers(rule) ? ", with deletions" : ""}.`, selection(rule)],
    form: (rule, { Role: role, Rule: rules }) => {
      // All of a container's rules go to one site.
      const isFixed = all(rules).some((other) => other !== rule);
      const sites = isFixed ? [role] : [...new Set([...all(role), ...remotes, ...(siteOf(role ?? "") === "this store" ? [] : [THIS_STORE])])];
      const body = [
        sideBySide(
          field("Site", select("role", sites.map((site) => [site, siteOf(site).replace("this", "This")]), role)),
          field("Container there", input({ name: "bucket", value: bucketOf(rule), required: true }), "It must exist, with versioning on.")),
        prefixField(criteriaOf(rule).Prefix),
        choice("markers", "Pass deletions on", takesMarkers(rule), "The versions stay there, even when they are deleted for good here."),
        switchField(rule),
      ];
      const priority = Math.max(0, ...all(rules).map((other) => Number(other.Priority ?? 0))) + 1;
      return [body, (form) => ({
        Priority: priority, ...withPrefix(rule, form.prefix), ...status(form.isOn), DeleteMarkerReplication: status(form.markers),
        Destination: { ...rule.Destination, Bucket: BUCKET_ARN + form.bucket.trim() },
      })];
    },
  });
}

export async function eventsCard(place, reload) {
  const { webhooks } = await choices(place.account);
  const arnOf = (rule) => rule[EVENT_FORMS[rule.form]];
  const webhookOf = (rule) => arnOf(rule)?.replace(/(^arn:minio:.*):webhook$/, "$1").split(":").at(-1);
  const bound = (rule, end) => all(rule.Filter?.S3Key?.FilterRule).find(({ Name }) => Name.toLowerCase() === end)?.Value;
  return ruleCard({
    place, reload, name: "notification", title: "Event rule",
    hindrance: !webhooks.length && "The operator has named no webhook for this account.",
    read: (document) => Object.keys(EVENT_FORMS).flatMap((form) => all(document[form]).map((rule) => ({ ...rule, form }))),
    write: (rules) => putSetting(place, "notification", {
      NotificationConfiguration: Object.fromEntries(Object.keys(EVENT_FORMS).map((name) =>
        [name, rules.filter(({ form }) => form === name).map(({ form, ...rule }) => rule)])),
    }),
    describe: (rule) => {
      const ends = [bound(rule, "prefix") && `start with “${bound(rule, "prefix")}”`, bound(rule, "suffix") && `end with “${bound(rule, "suffix")}”`].filter(Boolean);
      const events = all(rule.Event).map((event) => EVENTS[event]?.toLowerCase() ?? event).join(", ");
      return [`Report ${events} to ${webhookOf(rule)}.`, ends.length ? `Names that ${ends.join(" and ")}` : "All objects"];
    },
    form: (rule) => {
      const chosen = all(rule.Event ?? Object.keys(EVENTS)[0]);
      const events = [...new Set([...Object.keys(EVENTS), ...chosen])];
      const body = [
        field("Webhook", select("webhook", [...new Set([...webhooks, ...all(webhookOf(rule))])], webhookOf(rule))),
        events.map((event) => choice(event, EVENTS[event] ?? event, chosen.includes(event))),
        sideBySide(prefixField(bound(rule, "prefix")), field("And end with", input({ name: "suffix", value: bound(rule, "suffix"), placeholder: "Any name" }))),
      ];
      return [body, (entered) => {
        const Event = events.filter((event) => entered[event]);
        if (!Event.length) throw new Error("Choose at least one kind of event.");
        const form = rule.form ?? "QueueConfiguration";
        const FilterRule = ["prefix", "suffix"].filter((end) => entered[end]).map((end) => ({ Name: end, Value: entered[end] }));
        const arn = entered.webhook === webhookOf(rule) ? arnOf(rule) : `arn:aws:sqs:::${entered.webhook}`;
        return { ...rule, form, [EVENT_FORMS[form]]: arn, Event, Filter: FilterRule.length ? { S3Key: { FilterRule } } : null };
      }];
    },
  });
}
