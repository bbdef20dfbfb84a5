// Who is signed in. The sandbox has no storage, so the session lives in this tab's memory. To outlast a
// reload it passes through the tab's history entry, which no other document can read.

const HANDOVER_MILLISECONDS = 2000;
const forget = () => history.replaceState(null, "");

export let session = history.state?.session ?? null;
forget();

addEventListener("beforeunload", () => {
  if (!session) return;
  history.replaceState({ session }, "");
  // This runs only if the page stays after all, as it does for a download.
  setTimeout(forget, HANDOVER_MILLISECONDS);
});
addEventListener("popstate", forget);

export function setSession(next, reason) {
  session = next;
  forget();
  dispatchEvent(new CustomEvent("session", { detail: reason }));
}
