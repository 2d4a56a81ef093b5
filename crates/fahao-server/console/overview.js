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
/** The most that the API lists at once. */
const MOST_IN_USE = 1000;
const TYPING_PAUSE_MS = 200;

/** @typedef {{ search: string, inUse: boolean, after: string, trail: string[] }} Place `trail` has the `after` of each earlier page. */
/** @typedef {SequencePage & { place: Place, used: SequencePage }} Listing `used` is for the summary, which no search narrows. */

/**
 * @param {Place} place
 * @returns {Promise<Listing>}
 */
async function loadPage(place) {
  const [page, used] = await Promise.all([
    // One more than is shown, so that a full last page does not lead on to an empty one.
    listSequences({ search: place.search, in_use: String(place.inUse), after: place.after, limit: String(PAGE_SIZE + 1) }),
    listSequences({ in_use: "true", limit: String(MOST_IN_USE) }),
  ]);
  const sequences = page.sequences.slice(0, PAGE_SIZE);
  record([...used.sequences, ...sequences]);
  return { ...page, place, used, sequences, next: page.sequences.length > PAGE_SIZE ? sequences.at(-1)?.name : page.next };
}

/** @param {Listing} page */
function nothing({ place, next, partial }) {
  if (next) return empty("No match so far", "Choose Next to search further.");
  if (place.inUse) return empty(place.search ? "No match among those in use" : "None is in use", "A sequence is in use from its first ID on this node.");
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
  let place = {
    search: query.get("search") ?? "",
    inUse: query.has("in_use"),
    after: query.get("after") ?? "",
    trail: history.state?.trail ?? [],
  };
  /** @type {Reading<Listing>} */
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
  const inUse = h("input", { type: "checkbox", checked: place.inUse });
  const [previous, next] = [h("button", { type: "button" }, "Previous"), h("button", { type: "button" }, "Next")];
  const count = h("span", { class: "muted", role: "status" });
  const pager = h("nav", { class: "pager", "aria-label": "Paging", hidden: true }, count, previous, next);

  function drawNode() {
    const { value: view, error } = node();
    const { sequences = [], used } = reading.value ?? {};
    const found = view ? allTroubles(view, sequences) : [];
    const said = error ? { text: "No word from this node", tone: "bad" } : view && verdict(view, found, used?.sequences ?? []);
    if (said) {
      title.className = `verdict ${said.tone}`;
      patch(title, said.text);
    }
    if (!view) return;
    const busy = `${plural(view.sequences_in_use, "sequence")} in use`;
    patch(about, `${view.label} · fahao ${view.version} · up ${duration(view.uptime_seconds)} · ${busy}`);
    patch(troubles, troubleList(found));
    patch(tiles, used && summaryTiles(used));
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
    history.replaceState({ trail: to.trail }, "", href("/", { search: to.search, in_use: to.inUse ? "true" : "", after: to.after }));
    void refresh();
  }

  const filter = () => go({ search: search.value.trim(), inUse: inUse.checked, after: "", trail: [] });
  inUse.addEventListener("change", filter);
  let typing = 0;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(filter, TYPING_PAUSE_MS);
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
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === search || document.querySelector("dialog")) return;
    event.preventDefault();
    search.focus();
  };
  document.addEventListener("keydown", focusSearch, { signal });
  onNode(drawNode, signal);
  drawList();
  drawNode();

  const heading = h("header", {}, h("h2", {}, "Sequences"), h("label", { class: "check" }, inUse, "Only those in use here"), search);
  const listing = h("section", { class: "card", "aria-label": "Sequences" }, heading, notices, list, pager);
  return { title: "Overview", content: [h("div", {}, title, about), troubles, h("div", { class: "stack live" }, tiles, listing, stores)] };
}
