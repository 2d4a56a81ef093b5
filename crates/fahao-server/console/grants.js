// What a sequence's stores have granted: ranges in this node's ring, counters and worker slots.

/** @import { Counter, HeldRange, Sequence, Slot, Store } from "./types.js" */
import { h } from "./dom.js";
import { duration, exact, instant, skew } from "./format.js";
import { say, t } from "./language.js";
import { heading } from "./troubles.js";
import { badge, card, empty, meter, muted, state, table } from "./widgets.js";

/**
 * @param {HeldRange} range
 * @param {number} index
 */
function rangeItem({ first, last, stride, left, period }, index) {
  const size = (BigInt(last) - BigInt(first)) / BigInt(stride) + 1n;
  return h(
    "li",
    {},
    h(
      "p",
      {},
      index ? badge(t("waiting")) : badge(t("in use"), "good"),
      h("code", {}, `${first} – ${last}`),
      period && muted(t("of {period}", { period })),
      stride > 1 && muted(t("in steps of {stride}", { stride })),
      h("span", { class: "left" }, say("{left} of {size} left", { left: h("b", {}, exact(left)), size: exact(size) })),
    ),
    meter(Number(left) / Number(size), index ? "quiet" : "good"),
  );
}

/** @param {HeldRange[]} ranges */
export function rangesCard(ranges) {
  return card(
    t("Ranges"),
    t("Granted to this node alone, and used in this order."),
    ranges.length
      ? h("ol", { class: "ranges" }, ranges.map(rangeItem))
      : empty(t("The ring is empty"), t("The next caller waits for a refill.")),
  );
}

/**
 * @param {Sequence} sequence
 * @param {Counter[]} counters
 * @param {Store[]} stores
 */
export function countersCard({ stripes, stride }, counters, stores) {
  const rows = counters.map(({ store, offset, value, period, ceiling, spent, trouble }) => [
    h("b", {}, store),
    trouble ? state(heading(trouble), "bad") : spent ? state(t("All granted"), "warn") : state(t("Healthy"), "good"),
    ...(stripes ? [h("code", {}, `id % ${stride} = ${offset}`)] : []),
    value ? [h("code", {}, value), period && muted(" ", t("of {period}", { period }))] : muted(t("unknown")),
    ceiling ? h("code", {}, ceiling) : muted("–"),
    skew(stores.find(({ name }) => name === store)?.skew_ms),
  ]);
  const title = stripes ? t("Stripes") : t("Counter");
  const columns = [t("Store"), t("State"), ...(stripes ? [t("Yields")] : []), t("Granted below"), t("Ceiling"), t("Clock skew")];
  return card(title, t("Shared by every node. If its store loses writes, it may skip to its ceiling."), table(title, columns, rows));
}

/**
 * @param {Sequence} sequence
 * @param {Slot[]} slots
 */
export function slotsCard({ capacity, status }, slots) {
  const hasDatacenters = (capacity.datacenters ?? 1) > 1;
  const rows = slots.map(({ datacenter, worker, holder, mine, free, reported_at, skew_ms, seconds_left }) => [
    h("b", {}, hasDatacenters ? `${datacenter} / ${worker}` : String(worker)),
    [h("span", { class: "name" }, holder), mine && badge(t("this node"), "good")],
    instant(reported_at),
    skew(skew_ms),
    free ? muted(t("free to claim")) : duration(seconds_left),
  ]);
  const columns = [hasDatacenters ? t("Datacenter / worker") : t("Worker"), t("Holder"), t("Last report"), t("Clock skew"), t("Time left")];
  return card(
    t("Worker slots"),
    status?.free_slots !== undefined && t("{free} of {all} were free when last counted.", { free: status.free_slots, all: capacity.workers ?? 0 }),
    rows.length ? table(t("Worker slots"), columns, rows) : empty(t("No slot is claimed"), t("A node claims one with its first ID.")),
  );
}
