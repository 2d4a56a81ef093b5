// The table of sequences.

/** @import { Sequence } from "./types.js" */
import { h } from "./dom.js";
import { headroomTone, runway, traits } from "./figures.js";
import { compact, percent } from "./format.js";
import { sequenceHref } from "./links.js";
import { sparkline } from "./plot.js";
import { rateOf, samplesOf } from "./rates.js";
import { heading, toneOf } from "./troubles.js";
import { badge, meter, muted } from "./widgets.js";

const COLUMNS = [
  ["Sequence"],
  ["Kind"],
  ["IDs a second", "On this node, over the last two minutes"],
  ["Runway", "How long this node could go on without its store"],
  ["Headroom", "The share of its numbers, or of its layout's time, that is left"],
];

/** @param {Sequence} sequence */
function figures(sequence) {
  const { status, concealed } = sequence;
  if (!status) {
    return [h("td", { class: "unused", colspan: 3 }, muted(concealed ? "Sign in to see its figures" : "Not in use on this node"))];
  }
  const { figure, note, tone } = runway(sequence);
  const { headroom } = status;
  return [
    h("td", { class: "rate" }, h("div", {}, h("b", {}, compact(rateOf(sequence))), sparkline(samplesOf(sequence)))),
    h("td", { "data-label": "Runway" }, figure && h("b", { class: tone }, figure), " ", muted(note)),
    h(
      "td",
      { class: "headroom", "data-label": "Headroom" },
      headroom === undefined ? muted("no end") : h("div", {}, h("b", {}, percent(headroom)), meter(headroom, headroomTone(headroom))),
    ),
  ];
}

/** @param {Sequence} sequence */
function row(sequence) {
  const { name, kind, description, troubles } = sequence;
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "row" },
      h("a", { class: "name", href: sequenceHref(name) }, name),
      troubles[0] && badge(heading(troubles[0]), toneOf(troubles)),
      description && h("small", { title: description }, description),
    ),
    h("td", { class: "kind" }, kind, h("small", {}, traits(sequence).join(" · "))),
    figures(sequence),
  );
}

/** @param {Sequence[]} sequences */
export function sequenceTable(sequences) {
  const head = h("tr", {}, COLUMNS.map(([column, title]) => h("th", { scope: "col", title }, column)));
  return h("table", { class: "sequences", "aria-label": "Sequences" }, h("thead", {}, head), h("tbody", {}, sequences.map(row)));
}
