// Figures as people read them. IDs never come through here: they stay the strings that they are.

import { language, t } from "./language.js";

const EXACT = new Intl.NumberFormat(language);
const COMPACT = new Intl.NumberFormat(language, { notation: "compact", maximumSignificantDigits: 3 });
const WORDY = new Intl.NumberFormat(language, { notation: "compact", compactDisplay: "long", maximumSignificantDigits: 3 });
const LOCAL = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "long" });
const SECONDS = { minute: 60, hour: 3600, day: 86_400, year: 31_557_600 };

/** @param {string | number | bigint} count */
export const exact = (count) => EXACT.format(BigInt(count));

/** @param {number} count */
export const compact = (count) => (count > 0 && count < 0.1 ? "<0.1" : COMPACT.format(count < 10 ? Number(count.toFixed(1)) : Math.round(count)));

/**
 * A count that may be huge: exact while that is readable.
 * @param {string} count
 */
export function amount(count) {
  const number = Number(count);
  if (number < 1e10) return exact(count);
  // Intl has no words above a trillion.
  if (number >= 1e18) return t("{count} quintillion", { count: WORDY.format(number / 1e18) });
  return number >= 1e15 ? t("{count} quadrillion", { count: WORDY.format(number / 1e15) }) : WORDY.format(number);
}

/**
 * Rounded down, so that time left is never overstated.
 * @param {number} seconds
 */
export function duration(seconds) {
  const { minute, hour, day, year } = SECONDS;
  const whole = (/** @type {number} */ unit) => ({ count: Math.floor(seconds / unit) });
  if (seconds < 2 * minute) return t("{count} s", whole(1));
  if (seconds < 2 * hour) return t("{count} min", whole(minute));
  if (seconds < 2 * day) return t("{count} h", whole(hour));
  if (seconds < 2 * year) return t("{count} days", whole(day));
  return seconds < 1000 * year ? t("{count} years", whole(year)) : t("over 1,000 years");
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${Number((share * 100).toFixed(1))}%`;
}

/** @param {number | undefined} ms */
export const skew = (ms) => (ms === undefined ? t("unknown") : `${ms > 0 ? "+" : ms < 0 ? "−" : ""}${exact(Math.abs(ms))} ms`);

/**
 * In UTC, like the node's log.
 * @param {string} time In RFC 3339, ending in Z.
 */
export const instant = (time) => time.replace("T", " ").replace(/(\.\d+)?Z$/, " UTC");

/**
 * As the clocks of `timeZone` showed it; without one, in UTC.
 * @param {string | undefined} timeZone
 * @param {string} time In RFC 3339, ending in Z.
 */
export function instantIn(timeZone, time) {
  // Swedish writes dates and times as ISO 8601 does.
  return timeZone ? `${new Date(time).toLocaleString("sv", { timeZone })} ${timeZone}` : instant(time);
}

/**
 * In the browser's zone.
 * @param {string} time In RFC 3339.
 */
export const localTime = (time) => LOCAL.format(new Date(time));

/** @param {string[]} items */
export const listed = (items) => new Intl.ListFormat(language).format(items);

/**
 * The API's details begin in lower case and have no full stop.
 * @param {string} detail
 */
export const sentence = (detail) => detail.replace(/^[a-z]+(?= )/, (word) => word.charAt(0).toUpperCase() + word.slice(1)).replace(/([^.。])$/, language === "en" || !/\p{Script=Han}/u.test(detail) ? "$1." : "$1。");
