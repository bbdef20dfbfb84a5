// The queue of uploads and its tray, which outlast the page that began them, and a session that ends.

import { confirm } from "./dialogs.js";
import { button, h, meter, muted, named, refreshIfChanged, show } from "./dom.js";
import { count, counted, size } from "./format.js";
import { session } from "./session.js";
import { abandon, transfer } from "./transfer.js";

const AT_ONCE = 3;
const NAMES_SHOWN = 20;
const STAYING_MILLISECONDS = 1000;

/** A job is in one of the four collections until it is done or given up. `bytes` are those of the jobs that aren't held. */
const newBatch = () => ({
  waiting: [], running: new Set(), existing: [], failed: [], done: 0, skipped: 0, bytes: 0, doneBytes: 0, cancelled: new AbortController(),
});
let batch = newBatch();

export const unfinishedUploads = () => batch.waiting.length + batch.running.size + batch.existing.length + batch.failed.length;
const isBusy = () => batch.waiting.length + batch.running.size > 0;

const [title, progress, questions] = [h("h2", { role: "status" }), h("div", { class: "progress" }), h("div", { class: "questions" })];
const dismiss = button(null, close, { kind: "quiet", symbol: "close", title: "Close the uploads" });
export const tray = h("section", { class: "tray card", "aria-label": "Uploads", hidden: true }, h("header", {}, title, dismiss), progress, questions);

addEventListener("session", advance);

// A download is a form, which a browser takes for leaving until it sees the answer.
let stayingUntil = 0;
addEventListener("staying", () => {
  stayingUntil = performance.now() + STAYING_MILLISECONDS;
});
addEventListener("beforeunload", (event) => {
  if (unfinishedUploads() && performance.now() > stayingUntil) event.preventDefault();
  stayingUntil = 0;
});

export function upload(jobs) {
  if (!unfinishedUploads()) batch = newBatch();
  enqueue(jobs);
}

function enqueue(jobs) {
  batch.waiting = batch.waiting.concat(jobs);
  batch.bytes += jobs.reduce((sum, job) => sum + job.file.size, 0);
  advance();
}

function close() {
  if (!isBusy()) return cancelUploads();
  return confirm({ title: "Stop uploading?", verb: "Stop", text: `This cancels ${counted(unfinishedUploads(), "upload")}. Files that have arrived stay.`, act: cancelUploads });
}

export function cancelUploads() {
  const { waiting, running, existing, failed, cancelled } = batch;
  batch = newBatch();
  cancelled.abort();
  if (running.size) dispatchEvent(new Event("uploaded"));
  draw();
  return Promise.all([...waiting, ...running, ...existing, ...failed].map(abandon));
}

function advance() {
  while (session && batch.running.size < AT_ONCE && batch.waiting.length) run(batch, batch.waiting.shift());
  draw();
}

async function run(own, job) {
  job.sent = 0;
  own.running.add(job);
  const onProgress = (sent) => {
    job.sent = sent;
    draw();
  };
  job.error = await transfer(job, own.cancelled.signal, onProgress).then(() => null, (error) => error);
  if (own !== batch) return;
  batch.running.delete(job);
  if (!job.error) {
    batch.done++;
    batch.doneBytes += job.file.size;
  } else if (job.error.status === 401) {
    batch.waiting.unshift(job);
  } else {
    batch[job.error.status === 412 ? "existing" : "failed"].push(job);
    batch.bytes -= job.file.size;
  }
  advance();
  if (!batch.running.size) dispatchEvent(new Event("uploaded"));
}

/** Takes one of the held jobs out of its list, or all of them. */
const take = (list, job) => (job ? batch[list].splice(batch[list].indexOf(job), 1) : batch[list].splice(0));

const replace = (job) => enqueue(take("existing", job).map((each) => Object.assign(each, { mayReplace: true })));

function skip() {
  const jobs = take("existing");
  jobs.forEach(abandon);
  batch.skipped += jobs.length;
  draw();
}

function headline() {
  const { waiting, running, existing, failed, done, skipped } = batch;
  const left = waiting.length + running.size;
  if (left && !session) return `Sign in again to upload ${counted(left, "more file")}`;
  if (left) return `Uploading ${count(done + 1)} of ${counted(done + left, "file")}`;
  const rest = [skipped && `skipped ${count(skipped)}`, failed.length && `${count(failed.length)} failed`].filter(Boolean);
  return existing.length && !done && !rest.length ? "Nothing is uploaded yet" : [`Uploaded ${counted(done, "file")}`, ...rest].join(", ");
}

function draw() {
  const { existing, failed, done, skipped, bytes, doneBytes } = batch;
  const running = [...batch.running];
  const sent = running.reduce((sum, job) => sum + job.sent, doneBytes);
  if (title.textContent !== headline()) title.textContent = headline();
  tray.hidden = !(unfinishedUploads() + done + skipped);
  show(progress, running.length > 0 && [
    meter(sent / bytes, "All uploads"), h("p", { class: "muted" }, `${size(sent)} of ${size(bytes)}`),
    h("ul", {}, running.map((job) => h("li", {}, named(job.file.name), muted(`${Math.floor(100 * job.sent / (job.file.size || 1))}%`)))),
  ]);
  const names = (jobs, item) => h("ul", {}, jobs.slice(0, NAMES_SHOWN).map(item),
    jobs.length > NAMES_SHOWN && h("li", { class: "muted" }, `and ${count(jobs.length - NAMES_SHOWN)} more`));
  const isSeveral = existing.length > 1;
  refreshIfChanged(questions,
    existing.length > 0 && h("section", {},
      h("p", { role: "alert" }, isSeveral ? `${count(existing.length)} files exist already.` : "This file exists already."),
      names(existing, (job, index) => h("li", {}, named(job.place.object), isSeveral && button("Replace", () => replace(batch.existing[index]), { kind: "quiet small" }))),
      h("div", { class: "actions" }, button(isSeveral ? "Skip all" : "Skip", skip), button(isSeveral ? "Replace all" : "Replace", () => replace(), { kind: "danger" }))),
    failed.length > 0 && h("section", {},
      names(failed, (job) => h("li", { class: "failed" }, named(job.place.object), h("span", { class: "error" }, job.error.message))),
      h("div", { class: "actions" }, button("Try again", () => enqueue(take("failed"))))));
}
