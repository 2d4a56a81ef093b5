// The first page: the node's verdict and troubles, one page of its sequences, and its stores.

/** @import { NodeView, SequencePage } from "./types.js" */
/** @import { Reading } from "./poll.js" */
/** @import { Page } from "./main.js" */
import { codeOf, listSequences } from "./api.js";
import { h, patch } from "./dom.js";
import { duration, exact, plural, skew } from "./format.js";
import { href } from "./links.js";
import { sequenceTable } from "./list.js";
import { node, onNode } from "./node.js";
import { poll } from "./poll.js";
import { record } from "./rates.js";
import { allTroubles, summaryTiles, verdict } from "./summary.js";
import { failure, troubleList } from "./troubles.js";
import { card, empty, loading, state, table } from "./widgets.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;

/** @typedef {{ search: string, after: string, trail: string[] }} Place `trail` has the `after` of each earlier page. */

/**
 * @param {Place} place
 * @returns {Promise<SequencePage & { place: Place }>}
 */
async function loadPage(place) {
  // One more than is shown, so that a full last page does not lead on to an empty one.
  const page = await listSequences({ search: place.search, after: place.after, limit: String(PAGE_SIZE + 1) });
  const sequences = page.sequences.slice(0, PAGE_SIZE);
  record(sequences);
  return { ...page, place, sequences, next: page.sequences.length > PAGE_SIZE ? sequences.at(-1)?.name : page.next };
}

/** @param {SequencePage & { place: Place }} page */
function nothing({ place, next, partial }) {
  if (next) return empty("No match so far", "Choose Next to search further.");
  if (place.search) return empty("No match", `No name or description holds “${place.search}”.`);
  if (place.after || partial) return empty("Nothing to list", "There are no more sequences here.");
  return empty("No sequences yet", h("a", { href: href("/new") }, "Create the first one"), " and its IDs will show here.");
}

/** @param {NodeView} view */
function storesCard({ stores, clock_steps_back, clock_steps_forward, slot_rewinds }) {
  const events = [
    clock_steps_back && `the clock went back ${plural(clock_steps_back, "time")}`,
    clock_steps_forward && `the clock jumped ahead ${plural(clock_steps_forward, "time")}`,
    slot_rewinds && `a store forgot ${plural(slot_rewinds, "worker grant")}`,
  ].filter(Boolean);
  const rows = stores.map(({ name, address, healthy, skew_ms }) => [
    h("b", {}, name),
    healthy ? state("Healthy", "good") : state("Out of use", "bad"),
    skew(skew_ms),
    h("code", {}, address),
  ]);
  const note = events.length > 0 && `Since this node started, ${events.join(" and ")}.`;
  return card("Stores", note, table("Stores", ["Store", "State", "Clock skew", "Address"], rows));
}

/** @type {Page} */
export function overviewPage(query, signal) {
  /** @type {Place} */
  let place = { search: query.get("search") ?? "", after: query.get("after") ?? "", trail: history.state?.trail ?? [] };
  /** @type {Reading<SequencePage & { place: Place }>} */
  let reading = {};

  const title = h("h1", { class: "verdict quiet", "aria-live": "polite" }, "Asking the node…");
  const about = h("p", { class: "lead" });
  const [troubles, tiles, notices, list, stores] = [h("div"), h("div"), h("div"), h("div"), h("div")];
  const search = h("input", {
    type: "search",
    value: place.search,
    placeholder: "Search names and descriptions",
    "aria-label": "Search sequences",
    "aria-keyshortcuts": "/",
  });
  const [previous, next] = [h("button", { type: "button" }, "Previous"), h("button", { type: "button" }, "Next")];
  const count = h("span", { class: "muted", role: "status" });
  const pager = h("nav", { class: "pager", "aria-label": "Paging", hidden: true }, count, previous, next);

  function drawNode() {
    const { value: view, error } = node();
    const sequences = reading.value?.sequences ?? [];
    const found = view ? allTroubles(view, sequences) : [];
    const said = error ? { text: "No word from this node", tone: "bad" } : view && verdict(view, found, sequences);
    if (said) {
      title.className = `verdict ${said.tone}`;
      patch(title, said.text);
    }
    if (!view) return;
    const inUse = `${plural(view.sequences_in_use, "sequence")} in use`;
    patch(about, `${view.label} · fahao ${view.version} · up ${duration(view.uptime_seconds)} · ${inUse}`);
    patch(troubles, troubleList(found));
    const isWhole = sequences.filter(({ status }) => status).length >= view.sequences_in_use;
    patch(tiles, reading.value && summaryTiles(sequences, isWhole));
    patch(stores, storesCard(view));
  }

  function drawList() {
    const { value: page, error } = reading;
    patch(
      notices,
      Boolean(error) && (!page || codeOf(error) !== "unreachable") && failure(error),
      page?.partial && h("p", { class: "notice warn" }, "The store is out of use, so only sequences that this node has served are listed."),
    );
    if (!page) return patch(list, !error && loading());
    patch(list, page.sequences.length ? sequenceTable(page.sequences) : nothing(page));
    const { after, trail } = page.place;
    pager.hidden = !after && !page.next;
    // Not `disabled`, which would drop the keyboard's focus on reaching either end.
    previous.ariaDisabled = String(!after);
    next.ariaDisabled = String(!page.next);
    patch(count, after && !trail.length ? `After ${after}` : `Page ${exact(trail.length + 1)}`);
  }

  const refresh = poll(
    () => loadPage(place),
    (latest) => {
      reading = latest;
      drawList();
      drawNode();
    },
    signal,
  );

  /** @param {Place} to */
  function go(to) {
    if (signal.aborted) return;
    place = to;
    history.replaceState({ trail: to.trail }, "", href("/", { search: to.search, after: to.after }));
    void refresh();
  }

  let typing = 0;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => go({ search: search.value.trim(), after: "", trail: [] }), TYPING_PAUSE_MS);
  });
  /** @param {Place} to */
  function turn(to) {
    go(to);
    search.scrollIntoView({ block: "nearest" });
  }
  next.addEventListener("click", () => {
    const page = reading.value;
    if (page?.next) turn({ ...page.place, after: page.next, trail: [...page.place.trail, page.place.after] });
  });
  previous.addEventListener("click", () => {
    const from = reading.value?.place;
    if (from?.after) turn({ ...from, after: from.trail.at(-1) ?? "", trail: from.trail.slice(0, -1) });
  });
  const focusSearch = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    search.focus();
  };
  document.addEventListener("keydown", focusSearch, { signal });
  onNode(drawNode, signal);
  drawList();
  drawNode();

  const heading = h("header", {}, h("h2", {}, "Sequences"), search);
  const listing = h("section", { class: "card", "aria-label": "Sequences" }, heading, notices, list, pager);
  return { title: "Overview", content: [h("div", {}, title, about), troubles, h("div", { class: "stack live" }, tiles, listing, stores)] };
}
