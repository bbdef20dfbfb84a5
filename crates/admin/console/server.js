// Calls to the admin API, and through the relay to the Swift and S3 APIs.

import { submit } from "./dom.js";
import { lose, session } from "./session.js";
import { fromXml, toXml } from "./xml.js";

const PATIENCE_MILLISECONDS = 60_000;
const REASONS = {
  403: "You don’t have permission for this.",
  404: "It doesn’t exist.",
  413: "It is too large for a quota or a limit.",
  502: "The reverse proxy can’t reach the server.",
  503: "The store is unavailable. Try again shortly.",
  504: "The server doesn’t answer the reverse proxy.",
  507: "The disks are full.",
};

export const sentence = (text) => text
  .replace(/^[a-z]+(?=\s)/, (word) => word[0].toUpperCase() + word.slice(1))
  .replace("give --yes", "tick the box").replaceAll("`", "").replace(/\.?$/, ".");

/** An answer to a HEAD has XML's type and no body, which a browser would parse into a complaint. */
const rootOf = (request) => (request.responseText ? request.responseXML?.documentElement : null);

/** The body is the admin API's JSON, S3's XML, a line of text or Swift's HTML. */
function refusal(request) {
  const { status, responseText: body } = request;
  const { Code: code, Message: said } = rootOf(request)?.localName === "Error" ? fromXml(rootOf(request)) : {};
  let message = REASONS[status] ?? `The server answered ${status}.`;
  if (said && !/^Access Denied\.?$/.test(said)) message = sentence(said);
  else if (body.startsWith('{"error"')) message = sentence(JSON.parse(body).error);
  else if (body && !body.startsWith("<")) message = body.slice(0, 300);
  return Object.assign(new Error(message), { status, code });
}

/**
 * Gives up once nothing has moved for `patience`. Unlike fetch, XMLHttpRequest reports an upload's progress, and
 * parses XML under a policy that forbids DOMParser.
 */
function call(method, url, { headers, body, signal, onProgress, isSignIn, patience = PATIENCE_MILLISECONDS } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    const token = isSignIn ? null : session?.token;
    const abort = () => request.abort();
    let [timer, hasStalled] = [0, false];
    const wait = () => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        hasStalled = true;
        abort();
      }, patience);
    };
    request.onprogress = wait;
    if (onProgress) {
      request.upload.onprogress = ({ loaded }) => {
        wait();
        onProgress(loaded);
      };
    }
    request.onloadend = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      if (signal?.aborted) return reject(signal.reason);
      if (!request.status) return reject(Object.assign(new Error(hasStalled ? "The server doesn’t answer." : "The server can’t be reached."), { status: 0 }));
      if (request.status === 401 && token && token === session?.token) lose("Your session has ended. Sign in again.");
      // S3 may send an error after it has answered 200.
      const isRefused = request.status >= 300 || (url === "../s3" && rootOf(request)?.localName === "Error");
      return isRefused ? reject(refusal(request)) : resolve(request);
    };
    request.open(method, url);
    for (const [name, value] of Object.entries({ "X-Auth-Token": token, ...headers })) {
      // Browsers send a header's characters as Latin-1, and Swift's clients write UTF-8.
      if (value != null) request.setRequestHeader(name, String.fromCharCode(...new TextEncoder().encode(value)));
    }
    signal?.addEventListener("abort", abort);
    wait();
    request.send(body);
  });
}

const headersOf = (request) => ({
  get(name) {
    const value = request.getResponseHeader(name);
    return value && new TextDecoder().decode(Uint8Array.from(value, (byte) => byte.charCodeAt(0)));
  },
});

export const admin = async (method, route, body, options) =>
  JSON.parse((await call(method, `../v1/${route}`, { body: body && JSON.stringify(body), ...options })).responseText);

/** The store's status, and how many seconds old it is. */
export async function recentStatus(options) {
  const request = await call("GET", "../v1/recent-status", options);
  return [JSON.parse(request.responseText), Number(request.getResponseHeader("age"))];
}

/** Builds a route of the admin API, with each name escaped. */
export const route = (strings, ...names) => String.raw(strings, ...names.map(encodeURIComponent));

/** The storage policies, webhooks and remotes that an account may use. */
export const choices = (account) => admin("GET", route`accounts/${account}/choices`);

export const pathOf = ({ account, container, object }) => [account, container, object].filter((part) => part != null);

export function targetOf(place, query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => value != null).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  const path = pathOf(place).map(encodeURIComponent).join("/").replaceAll("%2F", "/");
  return `/v1/${path}${pairs.length ? "?" : ""}${pairs.join("&")}`;
}

const relay = (url, method, place, { query, headers, ...options } = {}) =>
  call(method, url, { ...options, headers: { "X-Apus-Target": targetOf(place, query), ...headers } });

/** Gives the answer's status and headers. */
export async function swift(method, place, options) {
  const request = await relay("../swift", method, place, options);
  return { status: request.status, headers: headersOf(request) };
}

export async function list(place, query, signal) {
  const request = await relay("../swift", "GET", place, { query: { format: "json", ...query }, signal });
  return { headers: headersOf(request), entries: JSON.parse(request.responseText || "[]") };
}

/** An object's headers by their names in lower case. With `replacement`, it sets them. */
export async function attributes(place, query, replacement) {
  const request = await relay("../attributes", replacement ? "POST" : "GET", place, { query, body: replacement && JSON.stringify(replacement) });
  return JSON.parse(request.responseText);
}

/** `document` is an object whose one key names the root. The answer's `document` is what its root holds. */
export async function s3(method, place, { document, ...options } = {}) {
  const request = await relay("../s3", method, place, { body: document && toXml(document), ...options });
  const root = rootOf(request);
  return { headers: headersOf(request), text: request.responseText, document: (root && fromXml(root)) || {} };
}

/** One of a container's settings in S3's API. Its document is empty if it was never set. */
export const setting = (place, name) => s3("GET", place, { query: { [name]: "" } }).catch((error) => {
  if (error.status !== 404 || error.code === "NoSuchBucket") throw error;
  return { headers: new Map(), text: "", document: {} };
});

export const putSetting = (place, name, document, headers) => s3(document ? "PUT" : "DELETE", place, { query: { [name]: "" }, document, headers });

export const unlessMissing = (error) => {
  if (error.status !== 404) throw error;
};

export async function download(place, query) {
  // A refusal of the form would replace the console, so any comes to light here first.
  await swift("HEAD", place, { query });
  submit("../download", { token: session.token, target: targetOf(place, query) }, { stays: true });
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Runs `work` now and then again after each pause, until the page is left. A hidden tab rests. */
export async function poll(signal, milliseconds, work) {
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    if (isFirst || !document.hidden) await work();
    await pause(milliseconds);
  }
}
