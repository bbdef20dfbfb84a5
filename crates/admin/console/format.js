const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const whole = new Intl.NumberFormat();
const rounded = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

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
  const unit = UNITS.slice(0, 6).findLastIndex((_, index) => bytes % 1024 ** index === 0);
  return bytes ? `${bytes / 1024 ** unit} ${UNITS[unit]}` : "0";
}

export function duration(seconds) {
  if (seconds >= 1 || seconds === 0) return `${rounded.format(seconds)} s`;
  return seconds >= 0.001 ? `${rounded.format(seconds * 1e3)} ms` : `${rounded.format(seconds * 1e6)} µs`;
}

export function moment(time) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : moments.format(date);
}

/** Listings give UTC without saying so. */
export const listedMoment = (text) => (text ? moment(`${text}Z`) : "");
