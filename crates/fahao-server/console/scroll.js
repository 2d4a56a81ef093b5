// Where each entry of the history was scrolled to. The browser would restore that before a page has its content.

/** Cards above the place may arrive so much later, and would push it down. */
const SETTLING_MS = 3000;

/** @type {Map<number, number>} */
const places = new Map();
let entry = 0;

history.scrollRestoration = "manual";

/** Call this before the page is taken down. */
export const keepPlace = () => places.set(entry, scrollY);

/**
 * Scrolls to where this entry was left, as soon as the page is long enough and unless the operator scrolls first.
 * @param {AbortSignal} signal
 */
export function restorePlace(signal) {
  entry = history.state?.entry ?? Math.random();
  history.replaceState({ ...history.state, entry }, "");
  const top = places.get(entry) ?? 0;
  const stop = () => growth.disconnect();
  const growth = new ResizeObserver(() => {
    scrollTo(0, top);
    if (Math.abs(scrollY - top) < 1) setTimeout(stop, top && SETTLING_MS);
  });
  growth.observe(document.body);
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, stop, { signal });
  signal.addEventListener("abort", stop);
}
