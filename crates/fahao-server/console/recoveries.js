// The page of recoveries: the stores that are closed now, and what came of each closing.

/** @import { Cause, ClosedStore, Recovery, Refusal, Reopening, Skip } from "./types.js" */
/** @import { Page } from "./main.js" */
import { acceptClock, listRecoveries, reopenStore } from "./api.js";
import { fill, h, patch, renew } from "./dom.js";
import { duration, exact, instant, listed } from "./format.js";
import { WHOLE_NUMBER, field, form, submit, textInput } from "./forms.js";
import { say, t } from "./language.js";
import { refreshNode } from "./node.js";
import { poll } from "./poll.js";
import { confirmChange, requireRole } from "./sign-in.js";
import { failure, reason } from "./troubles.js";
import { badge, card, empty, facts, loading, named, notice, title } from "./widgets.js";

/** @type {Record<Cause, string>} */
const CAUSES = {
  server_changed: t("Another server answered, as after a failover or a restart"),
  table_rebuilt: t("Its table was made anew"),
  writes_lost: t("A node missed writes that had been confirmed"),
  node_returned: t("A node came back after a skip had been made for it"),
  two_primaries: t("Two servers took writes at once. Look for repeated IDs from that time"),
  nodes_gone: t("Every node was gone, and nothing showed that the store had run meanwhile"),
  witness: t("Its witness was added, changed or removed"),
  upgrade: t("It was brought to a newer format"),
  operator: t("An operator closed or reopened it"),
};

/** @type {Record<Refusal, string>} */
const REFUSALS = {
  restored: t("It has gone back to an earlier state, as after a restore."),
  long_loss: t("It may have lost more than ten minutes of writes."),
  two_primaries: t("It keeps changing between two servers. First make every node's URL lead to one of them."),
  closed: t("An operator has closed it."),
  loading: t("A backup or a copy is being loaded into it. It stays closed until that has ended."),
  forking: t("It is being made a store of its own. Run fahao store fork again if that was cut off."),
  copying: t("It is being copied to another store. Run fahao store copy again if that was cut off."),
  sealed: t("It has been copied to another store, and stays closed for good. Point the nodes at that one."),
};

/** @param {ClosedStore} closed */
const canReopen = ({ waits_for, refusal }) => waits_for === "operator" && !["loading", "forking", "copying", "sealed"].includes(refusal ?? "");

const OUTCOMES = {
  exact: () => badge(t("Nothing skipped"), "good"),
  skip: () => badge(t("Numbers skipped"), "warn"),
  refused: () => badge(t("Refused"), "bad"),
};

/** @param {Skip[]} skips */
function skipList(skips) {
  const item = (/** @type {Skip} */ { sequence, by }) =>
    by ? say("{name} skips {by}", { name: named(sequence), by: exact(by) }) : say("{name} stops until it is advanced or resumed", { name: named(sequence) });
  return skips.length > 0 && h("ul", { class: "skips" }, skips.map((skip) => h("li", {}, item(skip))));
}

/** @param {Recovery} recovery */
function recoveryCard({ store, number, closed, ended, cause, outcome, refusal, lost_ms, answered, missing, unnamed, sequences, ...counts }) {
  const absent = [...missing, ...(unnamed ? [t("{count} of unknown name", { count: unnamed })] : [])];
  const [skipped, stopped] = [counts.counters_skipped, counts.counters_refused];
  const isCut = skipped + stopped > sequences.length;
  const time = duration(Math.max(0, Date.parse(ended) - Date.parse(closed)) / 1000);
  const rows = facts([
    [t("When"), t("{closed}, for {time}", { closed: instant(closed), time })],
    [t("Why"), CAUSES[cause] ?? cause],
    [t("Refused"), refusal && (REFUSALS[refusal] ?? refusal)],
    [t("Lost"), lost_ms > 0 && t("Up to {time} of writes", { time: duration(Math.ceil(lost_ms / 1000)) })],
    [t("Answered"), listed(answered) || t("No node")],
    [t("Missing"), listed(absent)],
    [t("Counters"), skipped + stopped > 0 && t("{skipped} skipped, {stopped} stopped", { skipped, stopped })],
    [t("Skips"), isCut ? h("div", {}, skipList(sequences), t("Only the 100 largest are named, if your token covers them.")) : skipList(sequences)],
  ]);
  return card(t("Recovery {number} of {store}", { number, store }), OUTCOMES[outcome](), h("div", { class: "body" }, rows));
}

/** @param {ClosedStore} closed */
function closedNotice(closed) {
  const { store, waits_for, refusal, since, cause, missing } = closed;
  const waits = {
    nodes: missing.length
      ? t("It waits up to 8 seconds for {nodes} to put back what it lost. Do not restart nodes.", { nodes: listed(missing) })
      : t("It waits a few seconds for the nodes to put back what it lost. Do not restart nodes."),
    verdict: t("The nodes have answered, and it is about to open."),
    operator: canReopen(closed) && t("It waits for you to reopen it. Keep the nodes running: they remember what it has lost."),
  };
  const why = since && cause && h("small", {}, `${instant(since)} · ${CAUSES[cause] ?? cause}`);
  const lines = [refusal && (REFUSALS[refusal] ?? refusal), waits[waits_for]].map((line) => line && h("p", {}, line));
  return h("div", { class: "notice bad", role: "status" }, h("strong", {}, t("The store {store} is closed", { store })), lines, why);
}

/** @type {(store: string, changed: (done: HTMLElement) => unknown) => HTMLElement} */
function reopenCard(store, changed) {
  const margin = textInput({ ...WHOLE_NUMBER, class: "mono", placeholder: t("each counter's own margin") });
  async function reopen() {
    const by = margin.value.trim() || undefined;
    if (!(await requireRole("admin"))) return;
    const { whole_until, nodes, silent, counters, sequences } = await reopenStore(store, { by, dry_run: true });
    const isSure = await confirmChange(
      t("Reopen this store?"),
      t("Reopen"),
      whole_until && t("It has every write up to {time}.", { time: instant(whole_until) }),
      t("The nodes that run put back what they know. It lists: {nodes}.", { nodes: listed(nodes) || t("No node") }),
      silent.length > 0 && h("b", {}, t("These are gone, and put nothing back: {nodes}.", { nodes: listed(silent) })),
      t("Then {count} counter skips ahead for good.|Then {count} counters skip ahead for good.", { count: counters }),
      skipList(sequences),
      t("Each goes past the highest ceiling that the store or these nodes know. If nodes that are gone may have passed that, IDs will repeat: cancel, and give a larger skip."),
    );
    if (!isSure) return;
    const told = (/** @type {Reopening} */ { refused }) =>
      refused ? notice(t("Reopened {store}.", { store })) : h("p", { class: "notice warn" }, t("Someone else has reopened {store} meanwhile.", { store }));
    changed(await reopenStore(store, { by }).then(told, failure));
  }
  return card(t("Reopen {store}", { store }), "", form(reopen, h("div", { class: "row" }, field(t("Skip by at least"), margin), submit(t("Reopen…")))));
}

function clockCard() {
  async function accept() {
    const consequence = t("This node takes its clock for right, and brings back every sequence that is over an hour ahead of it. Later IDs are then below those of the wrong date.");
    if (!(await confirmChange(t("Accept this node's clock?"), t("Accept"), consequence))) return;
    const { time, sequences, skipped } = await acceptClock();
    const done = t("It goes on from {time}. Sequences brought back: {count}.", { time: instant(time), count: sequences.length });
    return [notice(done), ...skipped.map(({ sequence, detail }) => h("div", { class: "notice warn" }, named(sequence), reason("p", detail)))];
  }
  return card(t("After a wrong date"), t("Fix the host's clock first."), form(accept, h("div", {}, h("button", {}, t("Accept the clock…")))));
}

/** @type {Page} */
export function recoveriesPage(_, signal) {
  const [notices, forms, past] = [h("div", { class: "stack" }), h("div", { class: "stack" }), h("div", { class: "stack live" }, loading())];
  const outcome = h("div", { tabindex: -1 });

  /** @param {HTMLElement} done */
  function changed(done) {
    fill(outcome, done);
    // The form that had the focus is about to go.
    outcome.focus();
    return Promise.all([refresh(), refreshNode()]);
  }

  /** @type {() => Promise<void>} */
  const refresh = poll(
    listRecoveries,
    ({ value, error }) => {
      const closed = error ? [] : (value?.closed ?? []);
      patch(notices, Boolean(error) && failure(error), closed.map(closedNotice));
      const none = h("div", { class: "card" }, empty(t("No recoveries"), t("No store has lost writes or changed its server.")));
      patch(past, value && (value.recoveries.length ? value.recoveries.map(recoveryCard) : !closed.length && none));
      const refused = closed.filter(canReopen).map(({ store }) => store);
      renew(forms, refused, () => refused.map((store) => reopenCard(store, changed)));
    },
    signal,
  );
  const lead = t("When a store may have lost writes it closes, and the nodes put back what they were granted.");
  return { title: t("Recoveries"), content: [title(t("Recoveries"), lead), outcome, notices, forms, past, clockCard()] };
}
