// The stores as this node sees them, and what has happened to its clock.

/** @import { NodeView, Store } from "./types.js" */
import { h } from "./dom.js";
import { listed, skew } from "./format.js";
import { t } from "./language.js";
import { href } from "./links.js";
import { card, state, table } from "./widgets.js";

/** @param {Store} store */
function storeState({ healthy, closed }) {
  if (closed) return h("a", { href: href("/recoveries") }, state(t("Closed"), "bad"));
  return healthy ? state(t("Healthy"), "good") : state(t("Out of use"), "bad");
}

/** @param {NodeView} view */
export function storesCard({ stores, witness, clock_steps_back: back, clock_steps_forward: ahead, slot_rewinds: rewinds }) {
  const events = [
    back && t("the clock went back {count} time|the clock went back {count} times", { count: back }),
    ahead && t("the clock jumped ahead {count} time|the clock jumped ahead {count} times", { count: ahead }),
    rewinds && t("a store forgot {count} worker grant|a store forgot {count} worker grants", { count: rewinds }),
  ].filter((event) => typeof event === "string");
  const named = [...stores, ...(witness ? [{ ...witness, name: t("The witness") }] : [])];
  const rows = named.map((store) => [[h("b", {}, store.name), store.witnessed && h("small", {}, t("has a witness"))], storeState(store), skew(store.skew_ms), h("code", {}, store.address)]);
  const note = events.length > 0 && t("Since this node started, {events}.", { events: listed(events) });
  return card(t("Stores"), note, table(t("Stores"), [t("Store"), t("State"), t("Clock skew"), t("Address")], rows));
}
