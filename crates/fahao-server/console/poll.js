// Asking again and again without becoming a load on the node or its store.

import { onSession } from "./session.js";

const INTERVAL_MS = 2000;
const LONGEST_INTERVAL_MS = 10_000;
/** A slow question, such as a search through every sequence, is followed by a rest this many times as long. */
const REST_FACTOR = 5;

/**
 * What is known: the last good answer with its time, and the error if the latest attempt failed.
 * @template T
 * @typedef {{ value?: T, at?: Date, error?: unknown }} Reading
 */

/**
 * Shows what `load` gives until `signal` ends it. A hidden tab asks nothing.
 * @template T
 * @param {() => Promise<T>} load
 * @param {(reading: Reading<T>) => void} show
 * @param {AbortSignal} [signal]
 * @returns {() => Promise<void>} Asks at once, and disregards any answer still under way.
 */
export function poll(load, show, signal) {
  /** @type {Reading<T>} */
  let reading = {};
  let timer = 0;
  let latest = 0;

  async function ask() {
    clearTimeout(timer);
    const turn = ++latest;
    const started = performance.now();
    const next = await load().then(
      (value) => ({ value, at: new Date() }),
      (error) => ({ ...reading, error }),
    );
    if (turn !== latest || signal?.aborted) return;
    const rest = Math.min(Math.max(INTERVAL_MS, (performance.now() - started) * REST_FACTOR), LONGEST_INTERVAL_MS);
    timer = setTimeout(askIfSeen, rest);
    reading = next;
    show(reading);
  }

  function askIfSeen() {
    if (!document.hidden && !signal?.aborted) void ask();
  }

  document.addEventListener("visibilitychange", askIfSeen, { signal });
  onSession(ask, signal);
  void ask();
  return ask;
}
