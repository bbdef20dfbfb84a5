import { ask, notify } from "./dialogs.js";
import { h, named } from "./dom.js";
import { counted } from "./format.js";
import { nameOf } from "./listing.js";
import { list, swift } from "./server.js";

const AT_ONCE = 4;
const PAGE_ENTRIES = 1000;

/** Deletes objects and whole folders. Cancelling stops it where it is. */
export function askToDelete(place, entries, afterwards) {
  const progress = h("p", {}, entries.some((entry) => entry.subdir) ? "Everything inside a folder goes with it. " : "",
    "This can’t be undone, unless the container keeps versions.");
  ask({
    title: `Delete ${counted(entries.length, "item")}?`, verb: "Delete", isDangerous: true,
    body: [h("ul", { class: "doomed" }, entries.map((entry) => h("li", {}, named(nameOf(entry))))), progress],
    act: async (_, signal) => {
      const names = namesIn(place, entries, signal);
      let deleted = 0;
      const work = async () => {
        for await (const object of names) {
          await swift("DELETE", { ...place, object }, { signal }).catch((error) => {
            if (error.status !== 404) throw error;
          });
          progress.textContent = `Deleted ${counted(++deleted, "object")}…`;
        }
      };
      const failure = (await Promise.allSettled(Array.from({ length: AT_ONCE }, work))).find((outcome) => outcome.reason);
      afterwards();
      if (failure) throw failure.reason;
      notify(`Deleted ${counted(deleted, "object")}.`);
    },
  });
}

async function* namesIn(place, entries, signal) {
  for (const { name, subdir } of entries) {
    if (!subdir) yield name;
    for (let marker = ""; subdir && marker != null;) {
      const page = (await list(place, { prefix: subdir, marker, limit: PAGE_ENTRIES }, signal)).entries.map(nameOf);
      yield* page;
      marker = page[PAGE_ENTRIES - 1];
    }
  }
}
