import { ask, notify } from "./dialogs.js";
import { h, named } from "./dom.js";
import { count, counted, versionMoment } from "./format.js";
import { after, nameOf } from "./listing.js";
import { list, s3, swift, unlessMissing } from "./server.js";
import { reachesS3 } from "./session.js";

const AT_ONCE = 4;
const PAGE_ENTRIES = 1000;
const NAMES_SHOWN = 100;

export const doomed = (names) => h("ul", { class: "doomed" },
  names.slice(0, NAMES_SHOWN).map((name) => h("li", {}, named(name))),
  names.length > NAMES_SHOWN && h("li", { class: "muted" }, `and ${count(names.length - NAMES_SHOWN)} more`));

/** Deletes objects and whole folders, or with `takesVersions` their versions. Cancelling stops it where it is. */
export function askToDelete(place, entries, { takesVersions = false, keepsVersions = false }, afterwards) {
  const hasFolders = entries.some((entry) => entry.subdir);
  const progress = h("p", { role: "status" },
    hasFolders && (takesVersions ? "Every version inside a folder goes with it. " : "Everything inside a folder goes with it. "),
    keepsVersions && !takesVersions ? "The versions stay, and can be restored." : "This can’t be undone.");
  const label = (entry) => (entry.version_id && takesVersions ? `${entry.name} (${versionMoment(entry.last_modified)})` : nameOf(entry));
  const items = counted(entries.length, takesVersions && !hasFolders ? "version" : "item");
  ask({
    title: takesVersions ? `Delete ${items} for good?` : `Delete ${items}?`, verb: "Delete", isDangerous: true,
    body: [doomed(entries.map(label)), progress],
    act: async (_, signal) => {
      const deleted = await deleteAll(place, entries, { takesVersions, progress, signal }).finally(afterwards);
      notify(`Deleted ${counted(deleted, takesVersions ? "version" : "object")}.`);
    },
  });
}

/** Goes on past what is refused, such as a locked version, and then says so. */
export async function deleteAll(place, entries, { takesVersions, progress, signal }) {
  const found = entriesIn(place, entries, takesVersions, signal);
  let [deleted, refused, reason] = [0, 0, ""];
  const work = async () => {
    for await (const { name, version_id: id } of found) {
      const object = { ...place, object: name };
      try {
        await (takesVersions ? deleteVersion(object, id, signal) : swift("DELETE", object, { signal })).catch(unlessMissing);
        deleted++;
      } catch (error) {
        if (error.status !== 403) throw error;
        [refused, reason] = [refused + 1, `${name}: ${error.message}`];
      }
      progress.textContent = `Deleted ${count(deleted)} so far.`;
    }
  };
  const failure = (await Promise.allSettled(Array.from({ length: AT_ONCE }, work))).find((outcome) => outcome.reason);
  if (failure) throw failure.reason;
  if (refused) throw new Error(refused > 1 ? `${count(refused)} were refused, such as ${reason}` : reason);
  return deleted;
}

/** In S3 the next version becomes current, which in Swift it doesn't. But a site may have S3 switched off. */
async function deleteVersion(place, id, signal) {
  const inSwift = () => swift("DELETE", place, { query: { "version-id": id }, signal });
  if (!reachesS3(place.account)) return inSwift();
  return s3("DELETE", place, { query: { versionId: id }, signal }).catch((error) => {
    if (error.status !== 403) throw error;
    return inSwift().catch(() => Promise.reject(error));
  });
}

async function* entriesIn(place, entries, takesVersions, signal) {
  for (const entry of entries) {
    if (entry.subdir == null) yield entry;
    for (let last, isMore = entry.subdir != null; isMore;) {
      const query = { prefix: entry.subdir, versions: takesVersions ? "" : null, ...after(last), limit: PAGE_ENTRIES };
      const page = (await list(place, query, signal)).entries;
      yield* page;
      [last, isMore] = [page.at(-1), page.length === PAGE_ENTRIES];
    }
  }
}
