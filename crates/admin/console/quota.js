// The form of a quota, for an account or a container.

import { field, input } from "./dom.js";
import { exactSize, parseSize } from "./format.js";

export const quotaFields = (bytes, objects) => [
  field("Size", input({ name: "bytes", value: bytes == null ? "" : exactSize(bytes), placeholder: "No limit" }), "Such as 500 GiB or 2 TB."),
  field("Objects", input({ name: "objects", value: objects, placeholder: "No limit", inputmode: "numeric" })),
];

/** Null stands for no limit. */
export const readQuota = (form) => ({
  bytes: limit(form.bytes, parseSize, "Write the size as in 500 GiB, or leave it empty."),
  objects: limit(form.objects, Number, "Write the objects as a whole number, or leave it empty."),
});

function limit(text, parse, complaint) {
  const number = text.trim() ? parse(text.trim()) : null;
  if (number != null && !(Number.isSafeInteger(number) && number >= 0)) throw new Error(complaint);
  return number;
}
