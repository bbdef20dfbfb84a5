// A round of usual work with the AWS SDK for JavaScript. The node's address is in AWS_ENDPOINT_URL.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";

import { GetObjectCommand, PutObjectCommand, S3, paginateListObjectsV2 } from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { createPresignedPost } from "@aws-sdk/s3-presigned-post";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";

const s3 = new S3({});
const Bucket = "javascript";
const at = (Key) => ({ Bucket, Key });
const read = async (key, more) =>
  Buffer.from(await (await s3.getObject({ ...at(key), ...more })).Body.transformToByteArray());
const refused = (attempt, status) => assert.rejects(attempt, (error) => error.$metadata.httpStatusCode === status);

await s3.createBucket({ Bucket });

const odd = "ünï code/a+b & (c)!.txt";
const { ETag } = await s3.putObject({ ...at(odd), Body: "bytes", Metadata: { bird: "swift" } });
assert.deepEqual((await s3.headObject(at(odd))).Metadata, { bird: "swift" });
assert.equal(String(await read(odd, { Range: "bytes=1-2" })), "yt");
await refused(read(odd, { IfNoneMatch: ETag }), 304);
await refused(read(odd, { IfUnmodifiedSince: new Date("2022-08-09T01:01:01Z") }), 412);
await refused(s3.putObject({ ...at(odd), Body: "other", IfNoneMatch: "*" }), 412);

// A stream goes in chunks, with its checksum after them.
const large = randomBytes(11 << 20);
await s3.putObject({ ...at("streamed"), Body: Readable.from([large]), ContentLength: large.length });
await new Upload({ client: s3, params: { ...at("parts"), Body: Readable.from([large]) } }).done();
await s3.copyObject({ ...at("copy"), CopySource: `${Bucket}/parts` });
for (const key of ["streamed", "parts", "copy"]) {
  assert.ok(large.equals(await read(key)), key);
}

// The link has the checksum of an empty body, whatever is sent to it.
const link = await getSignedUrl(s3, new PutObjectCommand({ ...at("linked"), Metadata: { by: "link" } }));
assert.match(link, /x-amz-checksum-crc32=/);
assert.equal((await fetch(link, { method: "PUT", body: "by link" })).status, 200);
const answer = await fetch(await getSignedUrl(s3, new GetObjectCommand(at("linked"))));
assert.deepEqual([await answer.text(), answer.headers.get("x-amz-meta-by")], ["by link", "link"]);

const { url, fields } = await createPresignedPost(s3, at("posted"));
const form = new FormData();
Object.entries({ ...fields, file: new Blob(["by form"]) }).forEach(([name, value]) => form.append(name, value));
assert.equal((await fetch(url, { method: "POST", body: form })).status, 204);

const Objects = [];
for await (const page of paginateListObjectsV2({ client: s3, pageSize: 2 }, { Bucket })) {
  Objects.push(...page.Contents.map(({ Key }) => ({ Key })));
}
assert.deepEqual(Objects.map(({ Key }) => Key), ["copy", "linked", "parts", "posted", "streamed", odd]);
await s3.deleteObjects({ Bucket, Delete: { Objects } });
await s3.deleteBucket({ Bucket });
