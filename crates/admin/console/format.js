const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const whole = new Intl.NumberFormat();
const rounded = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const exactMoments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const count = (number) => whole.format(number);
export const rate = (number) => compact.format(number);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  let unit = 0;
  for (; bytes >= 999.5 && unit < UNITS.length - 1; unit++) bytes /= 1024;
  return `${rounded.format(unit ? bytes : Math.round(bytes))} ${UNITS[unit]}`;
}

/** Reads "500 GiB", "2TB" or "1024". NaN if it is none of those. */
export function parseSize(text) {
  const [, number, prefix, binary] = /^(\d+(?:\.\d+)?)\s*(?:([kmgtp])(i)?)?b?$/i.exec(text) ?? [];
  return Math.round(number * (binary ? 1024 : 1000) ** (prefix ? "kmgtp".indexOf(prefix.toLowerCase()) + 1 : 0));
}

/** As short as it can be while parseSize reads it back unchanged. */
export function exactSize(bytes) {
  const spellings = [..."PTGMK"].flatMap((prefix, index) => [[1024, `${prefix}iB`], [1000, `${prefix}B`]].map(([base, unit]) =>
    [Number((bytes / base ** (5 - index)).toFixed(2)), unit]));
  const exact = spellings.filter(([amount]) => amount >= 1).map((parts) => parts.join(" ")).filter((text) => parseSize(text) === bytes);
  return [...exact, `${bytes} B`].sort((first, second) => parseFloat(first).toString().length - parseFloat(second).toString().length)[0];
}

export function duration(seconds) {
  const [length, unit] = [[86_400, "day"], [3600, "hour"], [60, "minute"]].find(([each]) => seconds >= each) ?? [];
  if (unit) return counted(Math.round(seconds / length), unit);
  if (seconds >= 1 || seconds === 0) return `${rounded.format(seconds)} s`;
  return seconds >= 0.001 ? `${rounded.format(seconds * 1e3)} ms` : `${rounded.format(seconds * 1e6)} µs`;
}

export function moment(time) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : moments.format(date);
}

export const day = (time) => dates.format(new Date(time));

/** Listings give UTC without saying so. Versions may be seconds apart. */
export const listedMoment = (text) => (text ? moment(`${text}Z`) : "");
export const versionMoment = (text) => exactMoments.format(new Date(`${text}Z`));

/** As an input of the type datetime-local has it. */
export function localTime(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export const copies = (number) => `${number} ${number === 1 ? "copy" : "copies"}`;
