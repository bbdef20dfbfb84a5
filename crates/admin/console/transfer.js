// Sends one file. A large one goes in parts, so that a fault costs one part, and a retry goes on from there.

import { list, pause, s3, swift } from "./server.js";
import { reachesS3 } from "./session.js";

const PART_BYTES = 16 << 20;
const PARTS_MAX = 10_000;
const PAUSES_MILLISECONDS = [500, 2000];

/** A job has a `file` and its `place`. Unless it `mayReplace`, an object that exists is an error with the status 412. */
export async function transfer(job, signal, onProgress) {
  const { file, place, mayReplace } = job;
  // The condition alone would refuse it only after its bytes were sent.
  if (!mayReplace && await exists(place, signal)) throw Object.assign(new Error("It exists already."), { status: 412 });
  const headers = mayReplace ? {} : { "If-None-Match": "*" };
  if (file.size > PART_BYTES && reachesS3(place.account)) job.parts ??= await begin(job, signal);
  if (!job.parts) return persist(() => swift("PUT", place, { body: file, headers, signal, onProgress }));

  const { uploadId, done } = job.parts;
  const partBytes = Math.max(PART_BYTES, Math.ceil(file.size / PARTS_MAX));
  try {
    for (let start; (start = done.length * partBytes) < file.size;) {
      const [partNumber, body] = [done.length + 1, file.slice(start, start + partBytes)];
      const options = { query: { partNumber, uploadId }, body, signal, onProgress: (sent) => onProgress(start + sent) };
      done.push({ PartNumber: partNumber, ETag: (await persist(() => s3("PUT", place, options))).headers.get("etag") });
    }
    return await persist(() => s3("POST", place, { query: { uploadId }, headers, document: { CompleteMultipartUpload: { Part: done } }, signal }));
  } catch (error) {
    if (error.code === "NoSuchUpload") job.parts = null;
    throw error;
  }
}

/** Frees the parts of a job that won't be finished. */
export function abandon({ place, parts }) {
  return parts && s3("DELETE", place, { query: { uploadId: parts.uploadId } }).catch(() => null);
}

async function exists({ object, ...container }, signal) {
  // Whoever may write need not be allowed to list.
  const page = await list(container, { prefix: object, limit: 1 }, signal).catch((error) => {
    if (error.status === 401) throw error;
  });
  return page?.entries[0]?.name === object;
}

/** Gives nothing where S3's API is closed, and the file then goes whole. */
async function begin({ file, place }, signal) {
  const headers = { "Content-Type": file.type || "application/octet-stream" };
  try {
    const { document } = await persist(() => s3("POST", place, { query: { uploads: "" }, headers, signal }));
    return { uploadId: document.UploadId, done: [] };
  } catch (error) {
    if (error.status !== 403) throw error;
    return null;
  }
}

/** Tries again after a fault of the network, or of a server that may be back soon. */
async function persist(send) {
  for (const milliseconds of PAUSES_MILLISECONDS) {
    try {
      return await send();
    } catch (error) {
      if (![0, 502, 503, 504].includes(error.status)) throw error;
      await pause(milliseconds);
    }
  }
  return send();
}
