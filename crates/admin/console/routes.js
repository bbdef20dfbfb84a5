// A page and its parameters stand in the URL's fragment, as in #files?container=photos.

import { session } from "./session.js";

export function linkTo(page, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return `#${page}${query && "?"}${query}`;
}

/** The label and the address of an account's list of containers. */
export const linkToAccount = (account) => [account === session.account ? "Containers" : account, linkTo("files", { account })];

export function currentRoute() {
  const [page, query] = location.hash.slice(1).split("?");
  return { page, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function go(page, parameters) {
  location.hash = linkTo(page, parameters);
}
