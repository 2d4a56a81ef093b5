// The top of the overview: whether IDs are flowing, for how long they will, and what to do.

/** @import { NodeView, Sequence, SequencePage, Trouble } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { h } from "./dom.js";
import { compact, duration, exact, percent, plural } from "./format.js";
import { sequenceHref } from "./links.js";
import { sparkline } from "./plot.js";
import { rateOf, totalSamples } from "./rates.js";
import { toneOf } from "./troubles.js";
import { muted, tile } from "./widgets.js";

/**
 * The node reports on sequences in use; those that nobody has drawn from yet speak for themselves.
 * @param {NodeView} node
 * @param {Sequence[]} sequences
 * @returns {Trouble[]}
 */
export function allTroubles(node, sequences) {
  const named = new Set(node.troubles.map(({ sequence }) => sequence));
  const unused = sequences.filter(({ name, status }) => !status && !named.has(name));
  const theirs = unused.flatMap(({ name, troubles }) => troubles.map((trouble) => ({ ...trouble, sequence: name })));
  return [...node.troubles, ...theirs].sort((a, b) => Number(!a.code) - Number(!b.code));
}

/**
 * @param {NodeView} node
 * @param {Trouble[]} troubles
 * @param {Sequence[]} sequences
 * @returns {{ text: string, tone: Tone }}
 */
export function verdict(node, troubles, sequences) {
  if (!node.ready) return { text: "This node is not ready to issue IDs", tone: "bad" };
  const tone = toneOf(troubles);
  if (tone === "bad") return { text: "This node needs attention", tone };
  const text = sequences.some((sequence) => rateOf(sequence) > 0) ? "IDs are flowing" : "Ready to issue IDs";
  return { text: troubles.length ? `${text}, with ${plural(troubles.length, "warning")}` : text, tone };
}

/**
 * @param {string} label
 * @param {Sequence[]} sequences
 * @param {"runway_seconds" | "headroom"} key
 * @param {(value: number) => string} write
 */
function lowestTile(label, sequences, key, write) {
  const known = sequences.flatMap(({ name, status }) => (status?.[key] === undefined ? [] : [{ name, value: status[key] }]));
  const [lowest] = known.sort((a, b) => a.value - b.value);
  if (!lowest) return tile(label, muted("–"), "nothing to measure yet");
  return tile(label, write(lowest.value), h("a", { class: "name", href: sequenceHref(lowest.name) }, lowest.name));
}

/** @param {SequencePage} used The sequences in use on the node. */
export function summaryTiles({ sequences, next }) {
  const rate = sequences.reduce((sum, sequence) => sum + rateOf(sequence), 0);
  const concealed = sequences.filter((sequence) => sequence.concealed).length;
  const omissions = [
    next && `cover only the first ${exact(sequences.length)} sequences in use`,
    concealed && `leave out ${plural(concealed, "private sequence")}, whose figures and troubles need a token`,
  ].filter(Boolean);
  return h(
    "div",
    { class: "tiles summary" },
    tile("IDs a second", compact(rate), "on this node", sparkline(totalSamples(sequences))),
    lowestTile("Shortest runway", sequences, "runway_seconds", duration),
    lowestTile("Least headroom", sequences, "headroom", percent),
    omissions.length > 0 && h("small", {}, `These ${omissions.join(", and ")}.`),
  );
}
