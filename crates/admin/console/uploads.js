// The queue of uploads and its tray, which outlast the page that began them.

import { button, h, meter, named, show } from "./dom.js";
import { count, counted, size } from "./format.js";
import { RELAY, refusal, targetOf, unreachable } from "./server.js";
import { session } from "./session.js";

const AT_ONCE = 3;
const FAILURES_SHOWN = 20;

const newBatch = () => ({ jobs: [], next: 0, running: new Set(), failed: [], done: 0, bytes: 0, endedBytes: 0 });
let batch = newBatch();

const [title, progress] = [h("h2", { role: "status" }), h("div")];
const dismiss = button(null, clear, { kind: "quiet", symbol: "close", title: "Close, and cancel what is left" });
export const tray = h("section", { class: "tray card", "aria-label": "Uploads", hidden: true }, h("header", {}, title, dismiss), progress);

addEventListener("session", clear);

export function upload(jobs) {
  if (!batch.running.size) batch = newBatch();
  for (const job of jobs) {
    batch.jobs.push(job);
    batch.bytes += job.file.size;
  }
  advance();
}

function clear() {
  const { running } = batch;
  batch = newBatch();
  for (const job of running) job.request.abort();
  if (running.size) dispatchEvent(new Event("uploaded"));
  draw();
}

function advance() {
  while (batch.running.size < AT_ONCE && batch.next < batch.jobs.length) start(batch.jobs[batch.next++]);
  if (!batch.running.size) dispatchEvent(new Event("uploaded"));
  draw();
}

/** Unlike fetch, XMLHttpRequest reports an upload's progress. */
function start(job) {
  const request = new XMLHttpRequest();
  Object.assign(job, { request, sent: 0 });
  batch.running.add(job);
  request.upload.onprogress = (event) => {
    job.sent = event.loaded;
    draw();
  };
  request.onloadend = () => {
    if (!batch.running.delete(job)) return;
    batch.endedBytes += job.file.size;
    if (request.status === 201) batch.done++;
    else batch.failed.push([job.place.object, request.status ? refusal(request.status, request.responseText) : unreachable()]);
    advance();
  };
  request.open("PUT", RELAY);
  request.setRequestHeader("X-Auth-Token", session.token);
  request.setRequestHeader("X-Apus-Target", targetOf(job.place));
  request.send(job.file);
}

function draw() {
  const { jobs, failed, done, bytes, endedBytes } = batch;
  const running = [...batch.running];
  const sent = running.reduce((sum, job) => sum + job.sent, endedBytes);
  const text = running.length
    ? `Uploading ${count(done + failed.length + 1)} of ${counted(jobs.length, "file")}`
    : `Uploaded ${counted(done, "file")}${failed.length ? `, and ${count(failed.length)} failed` : ""}`;
  if (title.textContent !== text) title.textContent = text;
  tray.hidden = !jobs.length;
  show(progress,
    running.length > 0 && [meter(sent / bytes, "All uploads"), h("p", { class: "muted" }, `${size(sent)} of ${size(bytes)}`)],
    h("ul", {},
      running.map((job) => h("li", {}, named(job.file.name), h("span", { class: "muted" }, `${Math.floor(100 * job.sent / (job.file.size || 1))}%`))),
      failed.slice(0, FAILURES_SHOWN).map(([name, error]) => h("li", { class: "failed" }, named(name), h("span", { class: "error" }, error.message)))));
}
