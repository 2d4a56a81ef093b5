// A ledger's forms: finding and voiding an entry, exporting a period, and resuming after a loss.

/** @import { Entry, Sequence } from "./types.js" */
import { codeOf, exportEntries, findByNumber, findByReference, resumeLedger, sumUp, voidEntry } from "./api.js";
import { h } from "./dom.js";
import { exact, instant } from "./format.js";
import { field, form, select, submit, textInput } from "./forms.js";
import { say, t } from "./language.js";
import { confirmAs, confirmChange } from "./sign-in.js";
import { badge, card, code, facts, named, notice, table } from "./widgets.js";

/** @param {Entry} entry */
const entryFacts = ({ id, ref, state, time, period, voided, reason }) =>
  facts([
    [t("Number"), [code(id), " ", state === "void" ? badge(t("void"), "warn") : badge(t("issued"), "good")]],
    [t("Reference"), ref === null ? t("None: nobody claimed it after a loss") : named(ref)],
    [t("Assigned"), instant(time)],
    [t("Period"), period],
    [t("Voided"), voided && instant(voided)],
    [t("Reason"), reason && h("span", { class: "name" }, reason)],
  ]);

/**
 * The field that names the series, in a ledger with keys.
 * @param {Sequence} sequence
 */
function seriesField({ keyed }) {
  const input = textInput({ required: true });
  return { element: keyed && field(t("Key"), input), key: () => (keyed ? input.value : undefined) };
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
  return card(t("Find an entry"), "", form(find, controls));
}

/** @param {Sequence} sequence */
function voidCard(sequence) {
  const series = seriesField(sequence);
  const [reference, reason] = [textInput({ required: true, class: "mono" }), textInput({ required: true, pattern: ".*\\S.*" })];
  async function run() {
    const [ref, key, why] = [reference.value, series.key(), reason.value.trim()];
    const entry = await findByReference(sequence.name, ref, key);
    if (entry.state === "void") return [h("p", { class: "notice" }, t("It is void already.")), entryFacts(entry)];
    const consequence = say("{id} will be void for good. It is never given out again, and {ref} gets no other number.", { id: code(entry.id), ref: named(ref) });
    if (await confirmAs("write")(t("Void this entry?"), t("Void"), consequence)) return entryFacts(await voidEntry(sequence.name, ref, key, why));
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

/** @param {Sequence} sequence */
function exportCard(sequence) {
  const series = seriesField(sequence);
  const period = textInput({ placeholder: t("all, or one such as 2026-12") });
  async function save() {
    const [key, chosen] = [series.key(), period.value.trim() || undefined];
    const file = `${[sequence.name, key, chosen].filter(Boolean).join("-")}.csv`;
    download(await exportEntries(sequence.name, key, chosen), file);
    const { periods } = await sumUp(sequence.name, key);
    const rows = periods.map(({ period, first, last, issued, ...rest }) => [period ?? "–", code(`${first} – ${last}`), exact(issued), exact(rest.void)]);
    const columns = [t("Period"), t("Numbers"), t("issued"), t("void")];
    return [notice(say("Saved {file}.", { file: named(file) })), rows.length > 0 && table(t("Latest periods"), columns, rows)];
  }
  const controls = h("div", { class: "row" }, series.element, sequence.reset && field(t("Period"), period), submit(t("Export CSV")));
  return card(t("Export"), t("For a spreadsheet. It needs a token that covers this ledger."), form(save, controls));
}

/** @type {(sequence: Sequence, changed: () => unknown) => HTMLElement} */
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
    changed();
  }
  const controls = h("div", { class: "row" }, series.element, field(t("Last ID given out"), last), submit(t("Resume…")));
  return card(t("Resume"), t("Take the ID from your applications' records."), form(run, controls));
}

/** @param {Sequence} sequence */
export const isStopped = ({ kind, troubles }) => kind === "ledger" && troubles.some(({ code }) => code === "store_rewound");

/** @type {(sequence: Sequence, changed: () => unknown) => (HTMLElement | false)[]} */
export const ledgerCards = (sequence, changed) => [isStopped(sequence) && resumeCard(sequence, changed), findCard(sequence), voidCard(sequence), exportCard(sequence)];
