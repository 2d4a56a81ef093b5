// Figures as people read them. IDs never come through here: they stay the strings that they are.

const EXACT = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const WORDY = new Intl.NumberFormat("en", { notation: "compact", compactDisplay: "long", maximumSignificantDigits: 3 });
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
  if (number >= 1e18) return `${WORDY.format(number / 1e18)} quintillion`;
  return number >= 1e15 ? `${WORDY.format(number / 1e15)} quadrillion` : WORDY.format(number);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Rounded down, so that time left is never overstated.
 * @param {number} seconds
 */
export function duration(seconds) {
  const { minute, hour, day, year } = SECONDS;
  const whole = (/** @type {number} */ unit) => Math.floor(seconds / unit);
  if (seconds < 2 * minute) return `${whole(1)} s`;
  if (seconds < 2 * hour) return `${whole(minute)} min`;
  if (seconds < 2 * day) return `${whole(hour)} h`;
  if (seconds < 2 * year) return `${whole(day)} days`;
  return seconds < 1000 * year ? `${whole(year)} years` : "over 1,000 years";
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${Number((share * 100).toFixed(1))}%`;
}

/** @param {number | undefined} ms */
export const skew = (ms) => (ms === undefined ? "unknown" : `${ms > 0 ? "+" : ms < 0 ? "−" : ""}${exact(Math.abs(ms))} ms`);

/**
 * In UTC, like the node's log.
 * @param {string} time In RFC 3339, ending in Z.
 */
export const instant = (time) => time.replace("T", " ").replace(/(\.\d+)?Z$/, " UTC");

/**
 * The API's details begin in lower case and have no full stop.
 * @param {string} detail
 */
export const sentence = (detail) => detail.replace(/^[a-z]+(?= )/, (word) => word.charAt(0).toUpperCase() + word.slice(1)).replace(/\.?$/, ".");
