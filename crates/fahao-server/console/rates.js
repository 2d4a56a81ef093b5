// Live rates, from the differences between readings of how many IDs a sequence has issued.

/** @import { Sequence } from "./types.js" */
/** @typedef {{ from: number, to: number, rate: number }} Sample */

export const WINDOW_MS = 120_000;
/** Readings closer than this give a rate that is mostly noise. */
const SHORTEST_MS = 1000;
/** Readings further apart than this leave a gap: an average over an outage would hide it. */
const LONGEST_MS = 20_000;

/** @type {Map<string, { issued: bigint, at: number, samples: Sample[] }>} */
const series = new Map();

/**
 * @param {Sequence[]} sequences
 * @param {number} now
 */
export function record(sequences, now = performance.now()) {
  for (const [name, { at }] of series) {
    if (now - at > WINDOW_MS) series.delete(name);
  }
  for (const { name, status } of sequences) {
    const last = series.get(name);
    if (!status || (last && now - last.at < SHORTEST_MS)) continue;
    const issued = BigInt(status.issued);
    const samples = last?.samples.filter((sample) => now - sample.to < WINDOW_MS) ?? [];
    // A lower count means that the node has restarted.
    if (last && issued >= last.issued && now - last.at <= LONGEST_MS) {
      samples.push({ from: last.at, to: now, rate: (Number(issued - last.issued) * 1000) / (now - last.at) });
    }
    series.set(name, { issued, at: now, samples });
  }
}

/** @param {Sequence} sequence */
export const samplesOf = ({ name, status }) => (status && series.get(name)?.samples) ?? [];

/**
 * The latest rate, or the node's own average until there are two readings to compare.
 * @param {Sequence} sequence
 */
export function rateOf(sequence) {
  const latest = samplesOf(sequence).at(-1);
  return latest && latest.to === series.get(sequence.name)?.at ? latest.rate : (sequence.status?.rate ?? 0);
}

/**
 * The sum of several sequences, at the moments when all of them were read together.
 * @param {Sequence[]} sequences
 */
export function totalSamples(sequences) {
  /** @type {Map<number, Sample>} */
  const sums = new Map();
  const all = sequences.map(samplesOf);
  for (const sample of all.flat()) {
    sums.set(sample.to, { ...sample, rate: sample.rate + (sums.get(sample.to)?.rate ?? 0) });
  }
  // While one sequence's own page was open the others went unread, and a sum would show a false dip.
  const busy = all
    .filter((samples) => samples.some(({ rate }) => rate > 0))
    .map((samples) => ({ since: samples[0]?.to ?? 0, read: new Set(samples.map(({ to }) => to)) }));
  const isWhole = (/** @type {Sample} */ { to }) => busy.every(({ since, read }) => to < since || read.has(to));
  return [...sums.values()].filter(isWhole).sort((a, b) => a.to - b.to);
}
