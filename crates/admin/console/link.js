// Temporary links, which are Swift's temporary URLs.

import { ask, reveal } from "./dialogs.js";
import { field, h, select } from "./dom.js";
import { moment } from "./format.js";
import { admin, attributes, pathOf, swift, targetOf } from "./server.js";
import { randomHex } from "./session.js";

const LIVES = [[3600, "1 hour"], [86_400, "1 day"], [604_800, "7 days"], [2_592_000, "30 days"]];
const INDIRECTIONS = ["x-static-large-object", "x-object-manifest", "x-symlink-target"];

export function askForLink(place) {
  ask({
    title: "Temporary link", verb: "Make link",
    body: [h("p", {}, "Anyone who has the link can download this object, without signing in."), field("Valid for", select("seconds", LIVES))],
    act: async ({ seconds }) => {
      const path = `/v1/${pathOf(place).join("/")}`;
      const { query, expires } = await admin("POST", "link", { path, key: await keyFor(place), seconds: Number(seconds) });
      // A browser resolves dots between slashes, unless the slashes are escaped.
      const target = /\/\.\.?(\/|$)/.test(path) ? `/v1/${encodeURIComponent(path.slice(4))}` : targetOf(place);
      const text = new URL(`${target}?${query}`, location.href).href;
      return () => reveal("Temporary link", `It works until ${moment(expires * 1000)}.`, { Link: text });
    },
  });
}

/** The container's key, made if need be. Only the account's reaches segments and targets in other containers. */
async function keyFor(place) {
  const { account, container } = place;
  const headers = await attributes(place, { symlink: "get" });
  const [level, holder] = INDIRECTIONS.some((name) => name in headers) ? ["account", { account }] : ["container", { account, container }];
  const header = `x-${level}-meta-temp-url-key`;
  const read = async () => (await swift("HEAD", holder)).headers.get(header);
  let key = await read();
  if (!key) {
    await swift("POST", holder, { headers: { [header]: randomHex(20) } });
    key = await read();
  }
  if (!key) throw new Error("Only the account’s owner can make a link.");
  return key;
}
