// The top of the overview: whether IDs are flowing, for how long they will, and what to do.

/** @import { Lowest, Member, NodeView, Trouble } from "./types.js" */
import { h } from "./dom.js";
import { compact, duration, percent } from "./format.js";
import { t } from "./language.js";
import { sequenceHref } from "./links.js";
import { sparkline } from "./plot.js";
import { WHOLE_NODE, samplesOf } from "./rates.js";
import { muted, tile } from "./widgets.js";

/**
 * @param {NodeView} node
 * @returns {Trouble[]}
 */
export function allTroubles({ troubles, concealed: { errors, warnings } }) {
  const count = errors + warnings;
  const detail = t("{count} has a trouble. Sign in to see which.|{count} have troubles. Sign in to see which.", { count });
  const hidden = count ? [{ code: errors ? "concealed" : undefined, topic: "concealed", detail }] : [];
  return [...troubles, ...hidden].sort((a, b) => Number(!a.code) - Number(!b.code));
}

/**
 * The health that the nodes report, in words.
 * @param {NodeView} node
 * @param {Member[]} members
 */
export function verdict(node, members) {
  const [failing, warned] = ["failing", "warning"].map((level) => members.filter(({ health }) => health === level));
  const silent = warned?.filter(({ state }) => state === "silent");
  const warnings = node.causes.reduce((sum, { count }) => sum + count, 0);
  const state = node.rate > 0 ? t("IDs are flowing") : t("Ready to issue IDs");
  if (!node.ready) return t("This node is not ready to issue IDs");
  if (node.sequences_failing) return t("{count} sequence fails on this node|{count} sequences fail on this node", { count: node.sequences_failing });
  if (node.health === "failing") return t("This node needs attention");
  if (failing?.length) return t("{count} node is failing|{count} nodes are failing", { count: failing.length });
  if (silent?.length) return t("{count} node is silent|{count} nodes are silent", { count: silent.length });
  if (warnings) return t("{state}, with {count} warning|{state}, with {count} warnings", { state, count: warnings });
  return warned?.length ? t("{count} node has a warning|{count} nodes have warnings", { count: warned.length }) : state;
}

/** @type {(label: string, lowest: Lowest | undefined, write: (value: number) => string) => HTMLElement} */
function lowestTile(label, lowest, write) {
  if (!lowest) return tile(label, muted("–"), t("nothing to measure yet"));
  return tile(label, write(lowest.value), h("a", { class: "name", href: sequenceHref(lowest.sequence) }, lowest.sequence));
}

/** @param {NodeView} node */
export function summaryTiles({ rate, shortest_runway, least_headroom, concealed: { sequences: count } }) {
  return h(
    "div",
    { class: "tiles summary" },
    tile(t("IDs a second"), compact(rate), t("on this node"), sparkline(samplesOf(WHOLE_NODE))),
    lowestTile(t("Shortest runway"), shortest_runway, duration),
    lowestTile(t("Least headroom"), least_headroom, percent),
    count > 0 &&
      h("small", {}, t("These leave out {count} private sequence, whose figures need a token.|These leave out {count} private sequences, whose figures need a token.", { count })),
  );
}
