// One object's versions, and their locks.

import { askToDelete } from "./deletion.js";
import { ask, attempt, confirm, menu, notify } from "./dialogs.js";
import { badge, button, choice, field, h, input, muted, named, select } from "./dom.js";
import { localTime, size, versionMoment } from "./format.js";
import { after } from "./listing.js";
import { download, list, s3, swift } from "./server.js";

export const VERSIONS_AT_ONCE = 50;
export const MODES = [["GOVERNANCE", "Governance: an owner can lift it"], ["COMPLIANCE", "Compliance: nobody can"]];

export const isMarker = (entry) => entry.content_type.startsWith("application/x-deleted");

/** A badge's text and tone. */
export const stateOf = (entry) => (isMarker(entry) ? ["Deletion", "warn"] : entry.is_latest ? ["Current", "accent"] : ["Old"]);

/** The newest `wanted` versions, and the container's versioning, which is null if it never had any. */
export async function versionsOf({ object, ...container }, wanted) {
  let [entries, page] = [[], null];
  do {
    page = await list(container, { versions: "", prefix: object, ...after(entries.at(-1)), limit: VERSIONS_AT_ONCE });
    page.entries = page.entries.filter((entry) => entry.name === object);
    entries = entries.concat(page.entries);
  } while (page.entries.length === VERSIONS_AT_ONCE && entries.length < wanted);
  return { entries, hasMore: page.entries.length === VERSIONS_AT_ONCE, versioning: page.headers.get("x-versions-enabled") };
}

export async function restore(place, entry, afterwards) {
  await swift("PUT", place, { query: { "version-id": entry.version_id }, body: new Blob() });
  notify(`Restored the version of ${versionMoment(entry.last_modified)}.`);
  afterwards();
}

export function versionList(place, { entries, hasMore }, { hasLock, onChange, onMore }) {
  const { object, ...container } = place;
  const row = (entry) => {
    const time = versionMoment(entry.last_modified);
    const askToRestore = () => confirm({
      title: `Restore the version of ${time}?`, verb: "Restore", isDangerous: false,
      text: "It becomes the current object. What is current now stays as a version.", act: () => restore(place, entry, onChange),
    });
    const steps = isMarker(entry) ? [] : [
      ["Download", () => attempt(() => download(place, { "version-id": entry.version_id }))],
      !entry.is_latest && ["Restore", askToRestore],
      hasLock && ["Lock", () => editLock(place, entry.version_id, onChange)],
    ];
    const remove = () => askToDelete(container, [entry], { takesVersions: true }, onChange);
    return h("li", {}, named(time), badge(...stateOf(entry)), muted(!isMarker(entry) && size(entry.bytes)),
      menu(`Actions for the version of ${time}`, [...steps, ["Delete for good", remove, "danger"]]));
  };
  return [h("ul", { class: "versions" }, entries.map(row)), hasMore && button("Show older versions", onMore)];
}

export const lockIn = (headers) => ({
  mode: headers.get("x-amz-object-lock-mode"),
  until: headers.get("x-amz-object-lock-retain-until-date"),
  isHeld: headers.get("x-amz-object-lock-legal-hold") === "ON",
});

/** Without an id, that of the current version. */
export const editLock = (place, versionId, afterwards) => attempt(async () => {
  const lock = lockIn((await s3("HEAD", place, { query: { versionId } })).headers);
  const isRetained = lock.mode && new Date(lock.until) > new Date();
  const before = isRetained ? { mode: lock.mode, until: localTime(lock.until) } : { mode: "", until: "" };
  const put = (name, document, headers) => s3("PUT", place, { query: { [name]: "", versionId }, document, headers });
  ask({
    title: "Lock",
    body: [
      h("p", {}, "A locked version can’t be deleted or changed. Retention in compliance mode can only be made longer."),
      field("Retention", select("mode", [["", "None"], ...MODES], before.mode)),
      field("Until", input({ name: "until", type: "datetime-local", value: before.until })),
      before.mode === "GOVERNANCE" && choice("bypasses", "Bypass governance, to shorten, change or lift it"),
      choice("isHeld", "Legal hold", lock.isHeld, "Locks it until the hold is taken off."),
    ],
    act: async ({ mode, until, bypasses, isHeld }) => {
      if (mode && !until) throw new Error("Retention needs a date and a time.");
      if (mode !== before.mode || (mode && until !== before.until)) {
        const date = mode && (until === before.until ? lock.until : new Date(until).toISOString());
        await put("retention", { Retention: mode ? { Mode: mode, RetainUntilDate: date } : {} }, bypasses && { "x-amz-bypass-governance-retention": "true" });
      }
      if (Boolean(isHeld) !== lock.isHeld) await put("legal-hold", { LegalHold: { Status: isHeld ? "ON" : "OFF" } });
      return afterwards;
    },
  });
});
