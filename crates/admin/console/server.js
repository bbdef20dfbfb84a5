// Calls to the admin API, and through the relay to the Swift API.

import { submit } from "./dom.js";
import { lose, session } from "./session.js";

export const RELAY = "../swift";
const REASONS = {
  403: "You don’t have permission for this.",
  404: "It doesn’t exist.",
  503: "The store is unavailable. Try again shortly.",
  507: "The disks are full.",
};

const sentence = (text) => text.replace(/^[a-z]+(?=\s)/, (word) => word[0].toUpperCase() + word.slice(1)).replace(/\.?$/, ".");

/** An error for a refusal, whose body is the admin API's JSON, a line of text or Swift's HTML. */
export function refusal(status, body) {
  let message = REASONS[status] ?? `The server answered ${status}.`;
  if (body.startsWith('{"error"')) message = sentence(JSON.parse(body).error);
  else if (body && !body.startsWith("<")) message = body.slice(0, 300);
  if (status === 401 && session) lose("Your session has ended. Sign in again.");
  return Object.assign(new Error(message), { status });
}

export const unreachable = () => new Error("The server can’t be reached.");

async function call(url, { headers, ...options }) {
  const token = session && { "X-Auth-Token": session.token };
  const response = await fetch(url, { ...options, cache: "no-store", headers: { ...token, ...headers } }).catch((error) => {
    throw error.name === "AbortError" ? error : unreachable();
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export const admin = async (method, route, body) =>
  (await call(`../v1/${route}`, { method, body: body && JSON.stringify(body) })).json();

export const pathOf = ({ account, container, object }) => [account, container, object].filter((part) => part != null);

export function targetOf(place, query = {}) {
  const pairs = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  const path = pathOf(place).map(encodeURIComponent).join("/").replaceAll("%2F", "/");
  return `/v1/${path}${pairs.length ? "?" : ""}${pairs.join("&")}`;
}

export const swift = (method, place, { query, headers, signal } = {}) =>
  call(RELAY, { method, signal, headers: { "X-Apus-Target": targetOf(place, query), ...headers } });

export async function list(place, query, signal) {
  const response = await swift("GET", place, { query: { format: "json", ...query }, signal });
  return { headers: response.headers, entries: response.status === 204 ? [] : await response.json() };
}

/** Browsers read a header's bytes as Latin-1, and Swift's clients write UTF-8. */
export const headerText = (value) => new TextDecoder().decode(Uint8Array.from(value, (byte) => byte.charCodeAt(0)));

export async function download(place, query) {
  // A refusal of the form would replace the console, so any comes to light here first.
  await swift("HEAD", place, { query });
  submit("../download", { token: session.token, target: targetOf(place, query) });
}

/** Runs `work` now and then again after each pause, until the page is left. A hidden tab rests. */
export async function poll(signal, milliseconds, work) {
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    if (isFirst || !document.hidden) await work();
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}
