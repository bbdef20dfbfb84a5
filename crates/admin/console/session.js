// Who is signed in. The sandbox has no storage, so the server writes the session into the page.

import { submit } from "./dom.js";

const written = (name) => JSON.parse(decodeURIComponent(document.querySelector(`meta[name=${name}]`).content));

export let session = written("session");

/** How else one can sign in, and why the last such attempt failed. */
export const ways = written("ways");

// This page may be the answer to a form, which a reload or Back must not send again.
history.replaceState(null, "", location.href);

export const randomHex = (bytes) =>
  [...crypto.getRandomValues(new Uint8Array(bytes))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

const query = new URLSearchParams(location.search);
const tab = query.get("tab");
const pagesUser = session?.user;
const announce = (reason) => dispatchEvent(new CustomEvent("session", { detail: reason }));

/** A provider has sent the browser back. Its session is then kept as any other is. */
export const isArriving = session !== null && query.has("state");

/** The page's own user goes on in this page, and so keeps its uploads. Anyone else gets a new one. */
export function begin(fresh) {
  if (!tab || fresh.user !== pagesUser) return submit(`./?tab=${randomHex(8)}${location.hash}`, { token: fresh.token });
  const wasLost = session === null;
  session = fresh;
  submit(`./?tab=${tab}`, { token: fresh.token, stay: "" }, { stays: true });
  if (wasLost) announce();
}

/** Forgets a session that the server has ended. */
export function lose(reason) {
  session = null;
  announce(reason);
}

/** The server then ends the sessions of this browser's other tabs too. */
export function leave() {
  lose();
  location.replace(`./?leave=${tab}`);
}

/** S3's API has what Swift's lacks, but only an admin can name another account there. */
export const reachesS3 = (account) => session.is_admin || account === session.account;
