// The first page: the verdict and troubles, the fleet, one page of the sequences, and the stores.

/** @import { SequencePage } from "./types.js" */
/** @import { Reading } from "./poll.js" */
/** @import { Page } from "./main.js" */
import { codeOf, listSequences } from "./api.js";
import { h, patch } from "./dom.js";
import { fleetCard } from "./fleet.js";
import { duration } from "./format.js";
import { t } from "./language.js";
import { href } from "./links.js";
import { sequenceTable } from "./list.js";
import { fleet, health, node, onNode } from "./node.js";
import { poll } from "./poll.js";
import { record } from "./rates.js";
import { storesCard } from "./stores.js";
import { allTroubles, summaryTiles, verdict } from "./summary.js";
import { TONES, failure, troubleList } from "./troubles.js";
import { empty, loading } from "./widgets.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;

/** @typedef {{ search: string, inUse: boolean, retired: boolean, after: string, trail: string[] }} Place `trail` has the `after` of each earlier page. */
/** @typedef {SequencePage & { place: Place }} Listing */

/**
 * @param {Place} place
 * @returns {Promise<Listing>}
 */
async function loadPage(place) {
  const { search, inUse, retired, after } = place;
  // One more than is shown, so that a full last page does not lead on to an empty one.
  const page = await listSequences({ search, in_use: String(inUse), retired: String(retired), after, limit: String(PAGE_SIZE + 1) });
  const sequences = page.sequences.slice(0, PAGE_SIZE);
  record(sequences);
  return { ...page, place, sequences, next: page.sequences.length > PAGE_SIZE ? sequences.at(-1)?.name : page.next };
}

/** @param {Listing} page */
function nothing({ place, next, partial }) {
  if (next) return empty(t("No match so far"), t("Choose Next to search further."));
  if (place.inUse) return empty(place.search ? t("No match among those in use") : t("None is in use"), t("A sequence is in use from its first ID on this node."));
  if (place.search) return empty(t("No match"), t("No name or description holds “{search}”.", { search: place.search }));
  if (place.after || partial) return empty(t("Nothing to list"), t("There are no more sequences here."));
  return empty(t("No sequences yet"), h("a", { href: href("/new") }, t("Create the first one")));
}

/** @type {Page} */
export function overviewPage(query, signal) {
  /** @type {Place} */
  let place = {
    search: query.get("search") ?? "",
    inUse: query.has("in_use"),
    retired: query.has("retired"),
    after: query.get("after") ?? "",
    trail: history.state?.trail ?? [],
  };
  /** @type {Reading<Listing>} */
  let reading = {};

  const title = h("h1", { class: "verdict quiet", "aria-live": "polite" }, t("Asking the node…"));
  const about = h("p", { class: "lead" });
  const [troubles, members, tiles, notices, list, stores] = [h("div"), h("div"), h("div"), h("div"), h("div"), h("div")];
  const search = h("input", {
    type: "search",
    value: place.search,
    placeholder: t("Search names and descriptions"),
    "aria-label": t("Search sequences"),
    "aria-keyshortcuts": "/",
  });
  const inUse = h("input", { type: "checkbox", checked: place.inUse });
  const retired = h("input", { type: "checkbox", checked: place.retired });
  const [previous, next] = [h("button", { type: "button" }, t("Previous")), h("button", { type: "button" }, t("Next"))];
  const count = h("span", { class: "muted", role: "status" });
  const pager = h("nav", { class: "pager", "aria-label": t("Paging"), hidden: true }, count, previous, next);

  function drawNode() {
    const { value: view, error } = node();
    const said = error ? t("No word from this node") : view && verdict(view, (!fleet().error && fleet().value?.nodes) || []);
    if (said) {
      title.className = `verdict ${TONES[health() ?? "failing"]}`;
      patch(title, said);
    }
    patch(members, fleetCard(fleet(), view));
    if (!view) return;
    const busy = t("{count} sequence in use|{count} sequences in use", { count: view.sequences_in_use });
    const age = t("up {time}", { time: duration(view.uptime_seconds) });
    patch(about, `${t("Seen from {name}", { name: view.name })} · fahao ${view.version} · ${age} · ${busy}`);
    patch(troubles, troubleList(allTroubles(view)));
    patch(tiles, summaryTiles(view));
    patch(stores, storesCard(view));
  }

  function drawList() {
    const { value: page, error } = reading;
    patch(
      notices,
      Boolean(error) && (!page || codeOf(error) !== "unreachable") && failure(error),
      page?.partial && h("p", { class: "notice warn" }, t("The store is out of use, so only sequences that this node has served are listed.")),
    );
    if (!page) return patch(list, !error && loading());
    patch(list, page.sequences.length ? sequenceTable(page.sequences) : nothing(page));
    const { after, trail } = page.place;
    pager.hidden = !after && !page.next;
    // Not `disabled`, which would drop the keyboard's focus on reaching either end.
    previous.ariaDisabled = String(!after);
    next.ariaDisabled = String(!page.next);
    patch(count, after && !trail.length ? t("After {after}", { after }) : t("Page {page}", { page: trail.length + 1 }));
  }

  const refresh = poll(
    () => loadPage(place),
    (latest) => {
      reading = latest;
      drawList();
    },
    signal,
  );

  /** @param {Place} to */
  function go(to) {
    if (signal.aborted) return;
    place = to;
    const query = { search: to.search, in_use: to.inUse ? "true" : "", retired: to.retired ? "true" : "", after: to.after };
    history.replaceState({ ...history.state, trail: to.trail }, "", href("/", query));
    void refresh();
  }

  const filter = () => go({ search: search.value.trim(), inUse: inUse.checked, retired: retired.checked, after: "", trail: [] });
  for (const box of [inUse, retired]) box.addEventListener("change", filter);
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

  const boxes = [h("label", { class: "check" }, inUse, t("Only those in use here")), h("label", { class: "check" }, retired, t("Retired too"))];
  const heading = h("header", {}, h("h2", {}, t("Sequences")), boxes, search);
  const listing = h("section", { class: "card", "aria-label": t("Sequences") }, heading, notices, list, pager);
  return { title: t("Overview"), content: [h("div", {}, title, about), troubles, h("div", { class: "stack live" }, members, tiles, listing, stores)] };
}
