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

export const begin = (token) => submit(`./?tab=${randomHex(8)}${location.hash}`, { token });

/** A provider has sent the browser back. Its session is then kept as any other is. */
export const isArriving = session !== null && new URLSearchParams(location.search).has("state");

/** Forgets a session that the server has ended. */
export function lose(reason) {
  session = null;
  dispatchEvent(new CustomEvent("session", { detail: reason }));
}

export function signOut() {
  lose();
  submit("./", { token: "" });
}
