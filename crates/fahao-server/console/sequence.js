// One sequence's page.

/** @import { Sequence, Status } from "./types.js" */
/** @import { Page } from "./main.js" */
import { advanceCard } from "./advance.js";
import { codeOf, getSequence } from "./api.js";
import { decodeForm } from "./decode.js";
import { fill, h, patch, renew } from "./dom.js";
import { editCard } from "./edit.js";
import { capacityFacts, headroomTone, runway, traits, withoutHeadroom } from "./figures.js";
import { amount, compact, duration, percent } from "./format.js";
import { askAgain } from "./forms.js";
import { countersCard, rangesCard, slotsCard } from "./grants.js";
import { keyCard } from "./keys.js";
import { say, t } from "./language.js";
import { isStopped, ledgerCards } from "./ledger.js";
import { href } from "./links.js";
import { node, refreshNode } from "./node.js";
import { plot } from "./plot.js";
import { poll } from "./poll.js";
import { record, samplesOf } from "./rates.js";
import { stepCard, stepsOf } from "./steps.js";
import { failure, troubleList } from "./troubles.js";
import { badge, card, code, empty, facts, loading, muted, notice, tile } from "./widgets.js";

/**
 * Says that the sequence has been changed. A form that goes with its change passes on what was `done`.
 * @typedef {(done?: string) => unknown} Changed
 */

/** The API puts these beside the keys of the definition. */
const NOT_DEFINITION = new Set(["name", "description", "revision", "origin", "retired", "moving_to", "capacity", "concealed", "troubles", "status", "counters", "slots"]);

/**
 * @param {Sequence} sequence
 * @param {Status} status
 */
function tiles(sequence, status) {
  const { rate, issued, waits, headroom, ends_in_seconds } = status;
  const { figure, note, tone } = runway(sequence, status);
  const share = sequence.reset ? t("of its numbers in this period") : t("of its numbers");
  const end = ends_in_seconds === undefined ? share : t("ends in {time}", { time: duration(ends_in_seconds) });
  return h(
    "div",
    { class: "tiles" },
    tile(t("IDs a second"), compact(rate), t("{count} wait for callers so far|{count} waits for callers so far", { count: waits })),
    tile(t("Issued or leased"), amount(issued), t("since this node started")),
    tile(t("Runway"), figure ? h("span", { class: tone }, figure) : muted("–"), note),
    headroom === undefined
      ? tile(t("Headroom"), muted("–"), withoutHeadroom(sequence))
      : tile(t("Headroom"), h("span", { class: headroomTone(status) }, percent(headroom)), end),
  );
}

/** @param {Sequence} sequence */
function withoutFigures({ name, kind, concealed, retired }) {
  if (retired) return empty(t("Retired"), t("It issues no more IDs, and its name cannot start over."));
  if (concealed) return empty(t("Its figures are private"), t("Sign in with a token that covers this sequence."));
  const path = kind === "ledger" ? `/v1/ledgers/${encodeURIComponent(name)}/entries/REFERENCE` : `/v1/ids/${encodeURIComponent(name)}`;
  return empty(t("Not in use on this node"), say("Figures appear with its first ID, from {url}", { url: code(location.origin + path) }));
}

/** @param {Sequence} sequence */
function activity(sequence) {
  const { status, counters, slots } = sequence;
  return [
    status ? tiles(sequence, status) : h("div", { class: "card" }, withoutFigures(sequence)),
    status && card(t("Rate"), t("IDs a second on this node."), plot(samplesOf(sequence.name))),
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
  return card(t("Definition"), "", h("div", { class: "body" }, facts([...capacityFacts(sequence.capacity, sequence.reset), ...keys])));
}

/**
 * A counter's trouble is often the sequence's too, and is then told once.
 * @param {Sequence} sequence
 */
function ownTroubles({ troubles, counters = [] }) {
  const all = [...troubles, ...counters.flatMap(({ trouble }) => trouble ?? [])];
  return [...new Map(all.map((trouble) => [trouble.detail, trouble])).values()];
}

/**
 * The forms for everyday use.
 * @param {Sequence} sequence
 * @param {Changed} changed
 * @param {HTMLElement} editor
 */
function ownForms(sequence, changed, editor) {
  const { name, kind, keyed, retired } = sequence;
  const decoder = card(t("Decode an ID"), "", decodeForm(name));
  if (kind === "ledger") return [...ledgerCards(sequence, changed), retired ? decoder : editor];
  if (retired) return [decoder];
  const isCounter = kind === "segment" || kind === "strict";
  return [keyed && keyCard(name), decoder, isCounter && advanceCard(sequence, changed), editor];
}

/** @type {Page} */
export function sequencePage(query, signal) {
  const name = query.get("name") ?? "";
  const [badges, description] = [h("span", { class: "badges" }), h("p", { class: "lead name" })];
  const [notices, definition] = [h("div", { class: "stack" }), h("div")];
  const live = h("div", { class: "stack live" }, loading());
  const [forms, steps] = [h("div", { class: "stack" }), h("div", { class: "stack" })];

  const confirmation = h("div", { tabindex: -1, role: "status" });
  /** @type {ReturnType<typeof editCard> | undefined} */
  let editor;

  /** @type {Changed} */
  function changed(done) {
    fill(confirmation, done && notice(done));
    // The button that had the focus is about to go.
    if (done) confirmation.focus();
    askAgain(forms);
    return Promise.all([refresh(), refreshNode()]);
  }

  async function load() {
    const sequence = await getSequence(name);
    record([sequence]);
    return sequence;
  }

  /** @type {() => Promise<void>} */
  const refresh = poll(
    load,
    ({ value: sequence, error }) => {
      if (!sequence) {
        const isUnknown = codeOf(error) === "unknown_sequence";
        const way = h("a", { href: href("/") }, t("See the sequences that there are"));
        return patch(live, isUnknown ? h("div", { class: "card" }, empty(t("No sequence has this name"), way)) : failure(error));
      }
      patch(badges, [sequence.kind, ...traits(sequence)].map((trait) => badge(trait)), sequence.retired && badge(t("retired"), "warn"));
      patch(description, sequence.description);
      patch(notices, troubleList(ownTroubles(sequence)), Boolean(error) && codeOf(error) !== "unreachable" && failure(error));
      patch(live, activity(sequence));
      patch(definition, definitionCard(sequence));
      const edit = (editor ??= editCard(sequence, changed));
      edit.follow(sequence);
      const offered = stepsOf(sequence, node().value?.stores ?? []);
      renew(forms, [sequence.retired, isStopped(sequence)], () => ownForms(sequence, changed, edit.element));
      renew(steps, [offered.map(({ verb }) => verb), sequence.counters?.[0]?.store], () => offered.map((step) => stepCard(step, changed)));
    },
    signal,
  );

  const heading = h("div", {}, h("div", { class: "title" }, h("h1", { class: "name" }, name), badges), description);
  return { title: name, content: [heading, confirmation, notices, live, h("div", { class: "columns" }, forms, h("div", { class: "stack" }, definition, steps))] };
}
