// The form of a new definition, and the JSON that it stands for.

/** @import { Definition, Kind } from "./types.js" */
/** @typedef {(values: Record<string, string>) => boolean} When */
import { h } from "./dom.js";
import { RESETS } from "./figures.js";
import { t } from "./language.js";
import { SMALL, accessChoices, furtherField, furtherKeys, optionField } from "./options.js";
import { code, facts } from "./widgets.js";

/** @type {Record<Kind, string>} */
const KINDS = {
  segment: t("Numbers from prefetched ranges. They rise on each node."),
  strict: t("Numbers straight from the store. They rise across all nodes."),
  ledger: t("One number for each reference, with no gap. For invoices."),
  snowflake: t("Time, worker and sequence in one number."),
  uuid: t("UUIDs of RFC 9562. They need no store."),
};

/** @type {(...kinds: string[]) => When} */
const of = (...kinds) => (values) => kinds.includes(values.kind ?? "");
const counts = of("segment", "strict", "ledger");
/** @type {When} */
const isCustom = ({ kind, layout }) => kind === "snowflake" && layout === "";

const LAYOUTS = { leaf: "Leaf", twitter: "Twitter", sonyflake: "Sonyflake", discord: "Discord", instagram: "Instagram", js53: t("53 bits, for JavaScript"), "": t("Custom") };
const VERSIONS = {
  1: t("1: time and node"),
  3: t("3: MD5 of a name"),
  4: t("4: random"),
  5: t("5: SHA-1 of a name"),
  6: t("6: time and node, sorted"),
  7: t("7: time and random, sorted"),
  8: t("8: time and random, sorted for SQL Server"),
};

/** @type {(import("./options.js").Option & { when: When })[]} */
const OPTIONS = [
  { key: "start", label: t("First number"), when: counts, isNumeric: true, placeholder: "1" },
  { key: "max", label: t("Last number"), when: counts, isNumeric: true, placeholder: t("as high as fits") },
  { key: "step", label: t("Least step"), when: of("segment"), ...SMALL, placeholder: "1000" },
  { key: "keyed", label: t("Count"), when: of("strict", "ledger"), choices: { "": t("Once for all"), true: t("For each key") }, convert: Boolean },
  { key: "scramble.digits", label: t("Scramble into digits"), when: of("segment", "strict"), ...SMALL, placeholder: t("off, or 6 to 18") },
  { key: "format", label: t("Format"), when: counts, placeholder: "ORD{date:%Y%m%d}{id:6}", hint: t("Your own text, and the fields that are explained below.") },
  { key: "reset", label: t("Count from 1 again"), when: counts, choices: { "": t("never"), ...RESETS } },
  { key: "year_starts", label: t("The year begins on"), when: (values) => counts(values) && values.reset === "yearly", placeholder: "01-01" },
  { key: "zone", label: t("Time zone"), when: (values) => counts(values) && Boolean(values.format), placeholder: "UTC", hint: t("Such as Asia/Shanghai.") },
  { key: "layout", label: t("Layout"), when: of("snowflake"), choices: LAYOUTS },
  { key: "cached", label: t("Issue from"), when: of("snowflake"), choices: { "": t("The clock"), true: t("A ring filled ahead") }, convert: Boolean },
  { key: "layout.tick", label: t("Tick"), when: isCustom, value: "1ms" },
  { key: "layout.epoch", label: t("Epoch"), when: isCustom, value: `${new Date().getUTCFullYear()}-01-01T00:00:00Z` },
  { key: "layout.time_bits", label: t("Time bits"), when: isCustom, ...SMALL, value: "41" },
  { key: "layout.datacenter_bits", label: t("Datacenter bits"), when: isCustom, ...SMALL, value: "0" },
  { key: "layout.worker_bits", label: t("Worker bits"), when: isCustom, ...SMALL, value: "10" },
  { key: "layout.sequence_bits", label: t("Sequence bits"), when: isCustom, ...SMALL, value: "12" },
  { key: "version", label: t("Version"), when: of("uuid"), choices: VERSIONS, value: "7", convert: Number },
  { key: "encoding", label: t("Written as"), when: of("uuid"), choices: { "": t("Hyphenated"), hex: t("32 hex digits"), ulid: "ULID", typeid: "TypeID" } },
  { key: "prefix", label: t("Prefix"), when: ({ kind, encoding }) => kind === "uuid" && encoding === "typeid" },
  { key: "namespace", label: t("Namespace"), when: ({ kind, version }) => kind === "uuid" && (version === "3" || version === "5"), value: "dns" },
  { key: "access", label: t("Who may draw"), when: () => true, choices: accessChoices("") },
];

/** @type {[string, string][]} */
const FORMAT_FIELDS = [
  ["{id:6}", t("The number, padded to six digits. Every format has it, with or without a width.")],
  ["{date:%Y%m%d}", t("The date. It must name the period after which counting starts again.")],
  ["%Y %y %m %d", t("In a date: year, short year, month and day.")],
  ["%H %M %S %j", t("Hour, minute, second, and day of the year.")],
  ["%G %V %+y", t("The ISO week's year and number; the year after, as in 2026-27.")],
  ["{key}", t("The key, when counting for each key.")],
  ["{label}", t("In a ledger: the caller's text, such as INV or CRN.")],
  ["{check}", t("A character that catches typos. It comes last.")],
  ["{check:luhn}", t("The same by Luhn's rule; mod97-10 and mod11-2 work too.")],
];

export function definitionEditor() {
  const kinds = Object.entries(KINDS).map(([kind, about], index) => {
    const input = h("input", { type: "radio", name: "kind", value: kind, checked: index === 0 });
    return { input, label: h("label", {}, input, h("b", {}, kind), h("small", {}, about)) };
  });
  const options = OPTIONS.map((option) => ({ ...optionField(option), when: option.when }));
  const help = h("details", {}, h("summary", {}, t("The fields of a format")), facts(FORMAT_FIELDS.map(([field, about]) => [code(field), about])));
  const further = furtherField('{"stride": 2, "stripes": {"east": 0, "west": 1}}');

  /** @returns {Record<string, string>} */
  const values = () => ({
    kind: kinds.find(({ input }) => input.checked)?.input.value ?? "",
    ...Object.fromEntries(options.map(({ key, input }) => [key, input.value.trim()])),
  });

  function showWhatApplies() {
    const given = values();
    for (const { wrapper, when } of options) wrapper.hidden = !when(given);
    help.hidden = !counts(given);
  }

  function read() {
    const given = values();
    /** @type {Definition} */
    const definition = { kind: given.kind };
    for (const { key, when, read } of options) {
      const value = when(given) ? read() : undefined;
      if (value === undefined) continue;
      const [outer = key, inner] = key.split(".");
      definition[outer] = inner ? Object.assign({}, definition[outer], { [inner]: value }) : value;
    }
    return { ...definition, ...furtherKeys(further.input.value) };
  }

  const element = h(
    "div",
    { class: "stack" },
    h("fieldset", { class: "kinds" }, h("legend", {}, t("Kind")), kinds.map(({ label }) => label)),
    h("div", { class: "fields" }, options.map(({ wrapper }) => wrapper)),
    help,
    further.element,
  );
  element.addEventListener("input", showWhatApplies);
  showWhatApplies();
  return { element, read };
}
