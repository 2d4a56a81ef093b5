// A ledger's forms: finding and voiding an entry, exporting and closing a period, erasing a series, and resuming after a loss.

/** @import { Changed } from "./sequence.js" */
/** @import { Attributes } from "./dom.js" */
/** @import { Entry, PeriodSummary, Sequence } from "./types.js" */
import { closePeriod, codeOf, eraseSeries, exportEntries, findByNumber, findByReference, listSeries, resumeLedger, sumUp, voidEntry } from "./api.js";
import { h } from "./dom.js";
import { exact, instantIn } from "./format.js";
import { field, form, questionForm, select, submit, textInput } from "./forms.js";
import { say, t } from "./language.js";
import { confirmAs, confirmChange } from "./sign-in.js";
import { badge, card, code, facts, named, notice, table } from "./widgets.js";

/** @param {Entry} entry */
const entryFacts = ({ id, ref, key, state, time, date, zone, period, voided, reason, imported, erased }) =>
  facts([
    [t("Number"), [code(id), " ", state === "void" ? badge(t("void"), "warn") : badge(t("issued"), "good")]],
    [t("Reference"), ref !== null ? named(ref) : erased ? t("Erased") : t("None: nobody claimed it after a loss")],
    [t("Key"), key && named(key)],
    [t("Date"), date],
    [imported ? t("Imported") : t("Assigned"), instantIn(zone, time)],
    [t("Period"), period],
    [t("Voided"), voided && instantIn(zone, voided)],
    [t("Reason"), reason && h("span", { class: "name" }, reason)],
  ]);

/**
 * The field that names the series, in a ledger with keys.
 * @param {Sequence} sequence
 * @param {Attributes} [attributes]
 */
function seriesField({ keyed }, attributes = { required: true }) {
  const input = textInput(attributes);
  return { element: keyed && field(t("Key"), input), key: () => input.value || undefined };
}

/** @param {Sequence} sequence */
function findCard(sequence) {
  const series = seriesField(sequence);
  const by = select({ reference: t("Reference"), number: t("Number") });
  const text = textInput({ required: true, class: "mono" });
  async function find() {
    const ask = by.value === "number" ? findByNumber : findByReference;
    const entry = await ask(sequence.name, text.value, series.key()).catch((error) => (codeOf(error) === "unknown_key" ? undefined : Promise.reject(error)));
    return entry ? entryFacts(entry) : h("p", { class: "notice" }, t("There is no such entry."));
  }
  const controls = h("div", { class: "row" }, series.element, field(t("Find by"), by), field(t("Reference or number"), text), submit(t("Find")));
  return card(t("Find an entry"), "", questionForm(find, controls));
}

/** @type {(sequence: Sequence, changed: Changed) => HTMLElement} */
function voidCard(sequence, changed) {
  const series = seriesField(sequence);
  const [reference, reason] = [textInput({ required: true, class: "mono" }), textInput({ required: true, pattern: ".*\\S.*" })];
  async function run() {
    const [ref, key, why] = [reference.value, series.key(), reason.value.trim()];
    const entry = await findByReference(sequence.name, ref, key);
    if (entry.state === "void") return [h("p", { class: "notice" }, t("It is void already.")), entryFacts(entry)];
    const consequence = say("{id} will be void for good. It is never given out again, and {ref} gets no other number.", { id: code(entry.id), ref: named(ref) });
    if (await confirmAs("write")(t("Void this entry?"), t("Void"), consequence)) return entryFacts(await voidEntry(sequence.name, ref, key, why).finally(changed));
  }
  const controls = h("div", { class: "row" }, series.element, field(t("Reference"), reference), field(t("Reason"), reason), submit(t("Void…")));
  return card(t("Void an entry"), "", form(run, controls));
}

/** @type {(parts: string[], file: string) => void} */
function download(parts, file) {
  // Excel takes a file without this mark for the system's own encoding.
  const url = URL.createObjectURL(new Blob(["\ufeff", ...parts], { type: "text/csv" }));
  h("a", { href: url, download: file }).click();
  URL.revokeObjectURL(url);
}

/** @param {PeriodSummary[]} periods */
function periodTable(periods) {
  const [hasKeys, hasHoles] = [periods.some(({ key }) => key !== undefined), periods.some(({ holes }) => holes)];
  const rows = periods.map(({ key, period, first, last, issued, holes, closed, ...rest }) => [
    ...(hasKeys ? [named(key ?? "")] : []),
    [period ?? "–", " ", closed && badge(t("Closed"))],
    code(`${first} – ${last}`),
    exact(issued),
    exact(rest.void),
    ...(hasHoles ? [exact(holes ?? 0)] : []),
  ]);
  const columns = [...(hasKeys ? [t("Key")] : []), t("Period"), t("Numbers"), t("issued"), t("void"), ...(hasHoles ? [t("not in the import")] : [])];
  return table(t("Latest periods"), columns, rows);
}

/** @param {Sequence} sequence */
function exportCard(sequence) {
  const series = seriesField(sequence, { placeholder: t("all") });
  const period = textInput({ placeholder: t("all, or one such as 2026-12") });
  async function save() {
    const [key, chosen] = [series.key(), period.value.trim() || undefined];
    const file = `${[sequence.name, key, chosen].filter(Boolean).join("-")}.csv`;
    const parts = await exportEntries(sequence.name, key, chosen);
    // Only the heading.
    if (!parts.join("").trimEnd().includes("\n")) return h("p", { class: "notice warn" }, t("There is no entry to export, so nothing was saved."));
    download(parts, file);
    const { periods } = await sumUp(sequence.name, key);
    return [notice(say("Saved {file}.", { file: named(file) })), periods.length > 0 && periodTable(periods)];
  }
  const controls = h("div", { class: "row" }, series.element, sequence.reset && field(t("Period"), period), submit(t("Export CSV")));
  return card(t("Export"), t("For a spreadsheet. It needs a token that covers this ledger."), form(save, controls));
}

/** @param {Sequence} sequence */
function seriesCard({ name }) {
  async function list() {
    const { series, next } = await listSeries(name);
    if (!series.length) return h("p", { class: "notice" }, t("It has no entry yet."));
    const more = next && h("p", {}, say("There are more; {command} lists all.", { command: code("fahao ledger series") }));
    return [table(t("Series"), [t("Key")], series.map(({ key }) => [named(key)])), more];
  }
  return card(t("Series"), "", questionForm(list, h("div", {}, submit(t("List series")))));
}

/** @param {Sequence} sequence */
function closeCard({ name }) {
  const input = textInput({ required: true, placeholder: "2026-12" });
  async function run() {
    const consequence = say("No series will ever get another entry in {period}.", { period: named(input.value.trim()) });
    if (!(await confirmChange(t("Close this period?"), t("Close for good"), consequence))) return;
    const { period } = await closePeriod(name, input.value.trim());
    return notice(say("{period} is closed.", { period: named(period) }));
  }
  return card(t("Close a period"), "", form(run, h("div", { class: "row" }, field(t("Period"), input), submit(t("Close…")))));
}

/** @type {(sequence: Sequence, changed: Changed) => HTMLElement} */
function eraseCard(sequence, changed) {
  const series = seriesField(sequence);
  async function run() {
    const key = series.key();
    const consequence = say("Every reference and reason of {key} will be gone for good. Its numbers are never given out again.", { key: named(key ?? "") });
    if (!(await confirmChange(t("Erase this series?"), t("Erase"), consequence))) return;
    const { erased } = await eraseSeries(sequence.name, key).finally(changed);
    return notice(t("Entries erased: {count}.", { count: exact(erased) }));
  }
  return card(t("Erase a series"), "", form(run, h("div", { class: "row" }, series.element, submit(t("Erase…")))));
}

/** @type {(sequence: Sequence, changed: Changed) => HTMLElement} */
function resumeCard(sequence, changed) {
  const series = seriesField(sequence);
  const last = textInput({ required: true, class: "mono" });
  async function run() {
    const id = last.value.trim();
    const isSure = await confirmChange(
      t("Resume this ledger?"),
      t("Resume"),
      say("It goes on after {id}, and the numbers up to that which it lacks become void. If a higher one was given out, that is given out again.", { id: code(id) }),
      say("To give lost references their numbers back, or for several series, use {command} instead.", { command: code("fahao ledger resume --from FILE") }),
    );
    if (!isSure) return;
    await resumeLedger(sequence.name, id, series.key());
    changed(t("Resumed. It goes on after {id}.", { id }));
  }
  const controls = h("div", { class: "row" }, series.element, field(t("Last ID given out"), last), submit(t("Resume…")));
  return card(t("Resume"), t("Take the ID from your applications' records."), form(run, controls));
}

/** @param {Sequence} sequence */
export const isStopped = ({ kind, troubles }) => kind === "ledger" && troubles.some(({ topic }) => topic === "ledger_stopped");

/** @type {(sequence: Sequence, changed: Changed) => (HTMLElement | false)[]} */
export function ledgerCards(sequence, changed) {
  const [isLive, hasKeys] = [!sequence.retired, Boolean(sequence.keyed)];
  return [
    isLive && isStopped(sequence) && resumeCard(sequence, changed),
    findCard(sequence),
    isLive && voidCard(sequence, changed),
    exportCard(sequence),
    hasKeys && seriesCard(sequence),
    isLive && Boolean(sequence.reset) && closeCard(sequence),
    hasKeys && eraseCard(sequence, changed),
  ];
}
