// One sequence's page.

/** @import { Sequence, Status } from "./types.js" */
/** @import { Page } from "./main.js" */
import { advanceCard } from "./advance.js";
import { codeOf, getSequence } from "./api.js";
import { decodeForm } from "./decode.js";
import { fill, h, patch } from "./dom.js";
import { capacityFacts, headroomTone, runway, traits } from "./figures.js";
import { amount, compact, duration, percent, plural } from "./format.js";
import { countersCard, rangesCard, slotsCard } from "./grants.js";
import { href } from "./links.js";
import { node, refreshNode } from "./node.js";
import { plot } from "./plot.js";
import { poll } from "./poll.js";
import { rateOf, record, samplesOf } from "./rates.js";
import { failure, troubleList } from "./troubles.js";
import { badge, card, empty, facts, loading, muted, tile } from "./widgets.js";

/** The API puts these beside the keys of the definition. */
const NOT_DEFINITION = new Set(["name", "description", "origin", "retired", "capacity", "concealed", "troubles", "status", "counters", "slots"]);

/**
 * @param {Sequence} sequence
 * @param {Status} status
 */
function tiles(sequence, { issued, waits, headroom, ends_in_seconds }) {
  const { figure, note, tone } = runway(sequence);
  const end = ends_in_seconds === undefined ? `of its numbers${sequence.reset ? " in this period" : ""}` : `ends in ${duration(ends_in_seconds)}`;
  return h(
    "div",
    { class: "tiles" },
    tile("IDs a second", compact(rateOf(sequence)), `${plural(waits, "wait")} for callers so far`),
    tile("Issued or leased", amount(issued), "since this node started"),
    tile("Runway", figure ? h("span", { class: tone }, figure) : muted("–"), note),
    headroom === undefined
      ? tile("Headroom", muted("–"), "no end")
      : tile("Headroom", h("span", { class: headroomTone(headroom) }, percent(headroom)), end),
  );
}

/** @param {Sequence} sequence */
function withoutFigures({ name, concealed, retired }) {
  if (retired) return empty("Retired", "It issues no more IDs, and its name cannot start over.");
  if (concealed) return empty("Its figures are private", "Sign in with a token that covers this sequence.");
  const path = `/v1/ids/${encodeURIComponent(name)}`;
  return empty("Not in use on this node", "Figures appear with its first ID, from ", h("code", {}, location.origin + path));
}

/** @param {Sequence} sequence */
function activity(sequence) {
  const { status, counters, slots } = sequence;
  return [
    status ? tiles(sequence, status) : h("div", { class: "card" }, withoutFigures(sequence)),
    status && card("Rate", "IDs a second on this node.", plot(samplesOf(sequence))),
    status?.ranges && rangesCard(status.ranges),
    counters && countersCard(sequence, counters, node().value?.stores ?? []),
    slots && slotsCard(sequence, slots),
  ];
}

/** @param {Sequence} sequence */
function definitionCard(sequence) {
  /** @type {[string, HTMLElement][]} */
  const keys = Object.entries(sequence)
    .filter(([key]) => !NOT_DEFINITION.has(key))
    .map(([key, value]) => [key, h("code", {}, typeof value === "string" ? value : JSON.stringify(value, null, 1))]);
  return card("Definition", "", h("div", { class: "body" }, facts([...capacityFacts(sequence.capacity, sequence.reset), ...keys])));
}

/**
 * A counter's trouble is often the sequence's too, and is then told once.
 * @param {Sequence} sequence
 */
function ownTroubles({ troubles, counters = [] }) {
  const all = [...troubles, ...counters.flatMap(({ trouble }) => trouble ?? [])];
  return [...new Map(all.map((trouble) => [trouble.detail, trouble])).values()];
}

/** @type {Page} */
export function sequencePage(query, signal) {
  const name = query.get("name") ?? "";
  const [badges, description] = [h("span", { class: "badges" }), h("p", { class: "lead name" })];
  const [notices, definition] = [h("div", { class: "stack" }), h("div")];
  const live = h("div", { class: "stack live" }, loading());
  const forms = h("div", { class: "stack" });

  async function load() {
    const sequence = await getSequence(name);
    record([sequence]);
    return sequence;
  }

  const refresh = poll(
    load,
    ({ value: sequence, error }) => {
      if (!sequence) {
        const isUnknown = codeOf(error) === "unknown_sequence";
        const way = h("a", { href: href("/") }, "See the sequences that there are");
        return patch(live, isUnknown ? h("div", { class: "card" }, empty("No sequence has this name", way)) : failure(error));
      }
      patch(badges, [sequence.kind, ...traits(sequence)].map((trait) => badge(trait)), sequence.retired && badge("retired", "warn"));
      patch(description, sequence.description);
      patch(notices, troubleList(ownTroubles(sequence)), Boolean(error) && codeOf(error) !== "unreachable" && failure(error));
      patch(live, activity(sequence));
      patch(definition, definitionCard(sequence));
      // The forms are made once, so that a refresh never touches what is being typed.
      if (sequence.retired) {
        fill(forms);
      } else if (!forms.hasChildNodes()) {
        const isCounter = sequence.kind === "segment" || sequence.kind === "strict";
        const changed = () => Promise.all([refresh(), refreshNode()]);
        fill(forms, card("Decode an ID", "", decodeForm(name)), isCounter && advanceCard(name, changed));
      }
    },
    signal,
  );

  const heading = h("div", {}, h("div", { class: "title" }, h("h1", { class: "name" }, name), badges), description);
  return { title: name, content: [heading, notices, live, h("div", { class: "columns" }, forms, definition)] };
}
