// What a sequence's stores have granted: ranges in this node's ring, counters and worker slots.

/** @import { Counter, HeldRange, Sequence, Slot, Store } from "./types.js" */
import { h } from "./dom.js";
import { duration, exact, instant, skew } from "./format.js";
import { heading } from "./troubles.js";
import { badge, card, empty, meter, muted, state, table } from "./widgets.js";

/**
 * @param {HeldRange} range
 * @param {number} index
 */
function rangeItem({ first, last, stride, left }, index) {
  const size = (BigInt(last) - BigInt(first)) / BigInt(stride) + 1n;
  return h(
    "li",
    {},
    h(
      "p",
      {},
      index ? badge("waiting") : badge("in use", "good"),
      h("code", {}, `${first} – ${last}`),
      stride > 1 && muted(`in steps of ${stride}`),
      h("span", { class: "left" }, h("b", {}, exact(left)), muted(` of ${exact(size)} left`)),
    ),
    meter(Number(left) / Number(size), index ? "quiet" : "good"),
  );
}

/** @param {HeldRange[]} ranges */
export function rangesCard(ranges) {
  return card(
    "Ranges",
    "Granted to this node alone, and used in this order.",
    ranges.length
      ? h("ol", { class: "ranges" }, ranges.map(rangeItem))
      : empty("The ring is empty", "The next caller waits for a refill."),
  );
}

/**
 * @param {Sequence} sequence
 * @param {Counter[]} counters
 * @param {Store[]} stores
 */
export function countersCard({ stripes, stride }, counters, stores) {
  const rows = counters.map(({ store, offset, value, trouble }) => [
    h("b", {}, store),
    trouble ? state(heading(trouble), "bad") : state("Healthy", "good"),
    ...(stripes ? [h("code", {}, `id % ${stride} = ${offset}`)] : []),
    value ? h("code", {}, value) : muted("unknown"),
    skew(stores.find(({ name }) => name === store)?.skew_ms),
  ]);
  const title = stripes ? "Stripes" : "Counter";
  const columns = ["Store", "State", ...(stripes ? ["Yields"] : []), "Granted below", "Clock skew"];
  return card(title, "Shared by every node.", table(title, columns, rows));
}

/**
 * @param {Sequence} sequence
 * @param {Slot[]} slots
 */
export function slotsCard({ capacity, status }, slots) {
  const hasDatacenters = (capacity.datacenters ?? 1) > 1;
  const rows = slots.map(({ datacenter, worker, holder, mine, free, reported_at, skew_ms, seconds_left }) => [
    h("b", {}, hasDatacenters ? `${datacenter} / ${worker}` : String(worker)),
    [h("span", { class: "name" }, holder), mine && badge("this node", "good")],
    instant(reported_at),
    skew(skew_ms),
    free ? muted("free to claim") : duration(seconds_left),
  ]);
  const columns = [hasDatacenters ? "Datacenter / worker" : "Worker", "Holder", "Last report", "Clock skew", "Time left"];
  return card(
    "Worker slots",
    status?.free_slots !== undefined && `${exact(status.free_slots)} of ${exact(capacity.workers ?? 0)} were free when last counted.`,
    rows.length ? table("Worker slots", columns, rows) : empty("No slot is claimed", "A node claims one with its first ID."),
  );
}
