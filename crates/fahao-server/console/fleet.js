// The nodes that share a store with this one. It learns of them from the store, so the browser need reach no other.

/** @import { Fleet, Member, NodeView } from "./types.js" */
/** @import { Reading } from "./poll.js" */
import { h } from "./dom.js";
import { compact, instant, listed } from "./format.js";
import { t } from "./language.js";
import { TONES, heading } from "./troubles.js";
import { badge, card, loading, muted, state, table } from "./widgets.js";

const HEALTHS = { ok: t("Up"), warning: t("Up, with a warning"), failing: t("Failing") };

/** @param {Member} member */
function standing({ state: given, health, causes, last_seen }) {
  const since = h("small", {}, t("since {time}", { time: instant(last_seen) }));
  if (given === "left") return [state(t("Left"), "quiet"), since];
  if (given === "silent") return [state(t("Silent"), health ? "bad" : "quiet"), since];
  const reasons = causes.map((cause) => h("small", {}, heading(cause), cause.count > 1 && ` (${cause.count})`));
  return [health ? state(HEALTHS[health], TONES[health]) : state(t("Up, and does not say how"), "quiet"), ...reasons];
}

/** @type {(member: Member, isMixed: boolean) => import("./dom.js").Child[]} */
function row(member, isMixed) {
  const { name, state, version, rate, address } = member;
  return [
    [h("b", { class: "name" }, name), h("small", { class: "name" }, address ?? t("embedded in a program"))],
    standing(member),
    isMixed && state === "up" ? badge(version, "warn") : version,
    state === "up" ? compact(rate) : muted("–"),
  ];
}

/**
 * @param {Reading<Fleet>} reading
 * @param {NodeView | undefined} here
 */
export function fleetCard({ value, error }, here) {
  if (error) {
    const why = t("The list of nodes is in the store, which cannot be read now. The rest of this page is about {name}.", { name: here?.name ?? location.host });
    return card(t("Nodes"), "", h("p", { class: "body muted" }, why));
  }
  if (!value) return card(t("Nodes"), "", loading());
  const up = value.nodes.filter(({ state }) => state === "up");
  const versions = [...new Set(up.map(({ version }) => version))].sort();
  const total = compact(up.reduce((sum, { rate }) => sum + rate, 0));
  const note = [
    t("{up} of {count} up, {total} IDs a second in all.", { up: up.length, count: value.nodes.length, total }),
    value.partial_rates && ` ${t("Rates leave out private sequences.")}`,
    versions.length > 1 && h("b", { class: "warn" }, " ", t("Mixed versions: {versions}.", { versions: listed(versions) })),
  ];
  const rows = value.nodes.map((member) => row(member, versions.length > 1));
  return card(t("Nodes"), note, table(t("Nodes"), [t("Node"), t("State"), t("Version"), t("IDs a second")], rows, "wraps"));
}
