// The controls of a definition, and the JSON that they stand for. The node does all the checking.

/** @import { Definition, Kind } from "./types.js" */
import { h } from "./dom.js";
import { WHOLE_NUMBER, field, select, textInput } from "./forms.js";

/** @type {Record<Kind, string>} */
const KINDS = {
  segment: "Numbers from prefetched ranges. They rise on each node.",
  strict: "Numbers straight from the store. They rise across all nodes.",
  snowflake: "Time, worker and sequence in one number.",
  uuid: "UUIDs of RFC 9562. They need no store.",
};

/**
 * @typedef {object} Option
 * @property {string} key A key of the definition, or with a dot a key within one.
 * @property {string} label
 * @property {(values: Record<string, string>) => boolean} when
 * @property {Record<string, string>} [choices]
 * @property {string} [value] What it holds at first.
 * @property {string} [placeholder]
 * @property {boolean} [isNumeric]
 * @property {(text: string) => unknown} [read] Text is sent as it is, which keeps 64-bit numbers whole.
 */

/** @type {(...kinds: string[]) => Option["when"]} */
const of = (...kinds) => (values) => kinds.includes(values.kind ?? "");
const isCounter = of("segment", "strict");
/** @type {Option["when"]} */
const isCustom = ({ kind, layout }) => kind === "snowflake" && layout === "";
/** Text that is no number goes to the node as it is, which then names the key in its refusal. */
const SMALL = { isNumeric: true, read: (/** @type {string} */ text) => (/^\d{1,15}$/.test(text) ? Number(text) : text) };

/** @type {Option[]} */
const OPTIONS = [
  { key: "start", label: "First number", when: isCounter, isNumeric: true, placeholder: "1" },
  { key: "max", label: "Last number", when: isCounter, isNumeric: true, placeholder: "as high as fits" },
  { key: "step", label: "Least step", when: of("segment"), ...SMALL, placeholder: "1000" },
  { key: "scramble.digits", label: "Scramble into digits", when: isCounter, ...SMALL, placeholder: "off, or 6 to 18" },
  { key: "format", label: "Format", when: isCounter, placeholder: "ORD{date:%Y%m%d}{id:6}" },
  { key: "reset", label: "Count from 1 again", when: isCounter, choices: { "": "Never", daily: "Daily", monthly: "Monthly", yearly: "Yearly" } },
  { key: "zone", label: "Time zone", when: (values) => isCounter(values) && Boolean(values.format), placeholder: "UTC" },
  { key: "layout", label: "Layout", when: of("snowflake"), choices: { leaf: "Leaf's", twitter: "Twitter's", js53: "53 bits, for JavaScript", "": "Custom" } },
  { key: "cached", label: "Issue from", when: of("snowflake"), choices: { "": "The clock", true: "A ring filled ahead" }, read: Boolean },
  { key: "layout.tick", label: "Tick", when: isCustom, value: "1ms" },
  { key: "layout.epoch", label: "Epoch", when: isCustom, value: `${new Date().getUTCFullYear()}-01-01T00:00:00Z` },
  { key: "layout.time_bits", label: "Time bits", when: isCustom, ...SMALL, value: "41" },
  { key: "layout.datacenter_bits", label: "Datacenter bits", when: isCustom, ...SMALL, value: "0" },
  { key: "layout.worker_bits", label: "Worker bits", when: isCustom, ...SMALL, value: "10" },
  { key: "layout.sequence_bits", label: "Sequence bits", when: isCustom, ...SMALL, value: "12" },
  {
    key: "version",
    label: "Version",
    when: of("uuid"),
    choices: { 1: "1: time and node", 3: "3: MD5 of a name", 4: "4: random", 5: "5: SHA-1 of a name", 6: "6: time and node, sorted", 7: "7: time and random, sorted" },
    value: "7",
    read: Number,
  },
  { key: "encoding", label: "Written as", when: of("uuid"), choices: { "": "Hyphenated", hex: "32 hex digits", ulid: "ULID" } },
  { key: "namespace", label: "Namespace", when: ({ kind, version }) => kind === "uuid" && (version === "3" || version === "5"), value: "dns" },
  { key: "access", label: "Who may draw", when: () => true, choices: { "": "Anyone who can reach it", token: "Only callers with a token" } },
];

/**
 * @param {string} text
 * @returns {Definition}
 */
function furtherKeys(text) {
  const keys = JSON.parse(text.trim() || "{}", (key, value) => {
    if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw new Error(`write the value of ${key} in quotes, or the browser would round it`);
    }
    return value;
  });
  if (keys?.constructor !== Object) throw new Error('further keys must be a JSON object, such as {"runway": "20m"}');
  return keys;
}

/** @param {Option} option */
function control({ choices, value, placeholder, isNumeric }) {
  const element = choices ? select(choices) : textInput({ placeholder, inputmode: isNumeric && WHOLE_NUMBER.inputmode });
  if (value) element.value = value;
  return element;
}

export function definitionEditor() {
  const kinds = Object.entries(KINDS).map(([kind, about], index) => {
    const input = h("input", { type: "radio", name: "kind", value: kind, checked: index === 0 });
    return { input, label: h("label", {}, input, h("b", {}, kind), h("small", {}, about)) };
  });
  const options = OPTIONS.map((option) => {
    const input = control(option);
    return { ...option, input, wrapper: field(option.label, input) };
  });
  const further = h("textarea", { rows: 3, class: "mono", spellcheck: "false", placeholder: '{"stride": 2, "stripes": {"east": 0, "west": 1}}' });

  /** @returns {Record<string, string>} */
  const values = () => ({
    kind: kinds.find(({ input }) => input.checked)?.input.value ?? "",
    ...Object.fromEntries(options.map(({ key, input }) => [key, input.value.trim()])),
  });

  function showWhatApplies() {
    const given = values();
    for (const { wrapper, when } of options) wrapper.hidden = !when(given);
  }

  function read() {
    const given = values();
    /** @type {Definition} */
    const definition = { kind: given.kind };
    for (const { key, when, read = String } of options) {
      const text = given[key];
      if (!text || !when(given)) continue;
      const [outer = key, inner] = key.split(".");
      definition[outer] = inner ? Object.assign({}, definition[outer], { [inner]: read(text) }) : read(text);
    }
    return { ...definition, ...furtherKeys(further.value) };
  }

  const element = h(
    "div",
    { class: "stack" },
    h("fieldset", { class: "kinds" }, h("legend", {}, "Kind"), kinds.map(({ label }) => label)),
    h("div", { class: "fields" }, options.map(({ wrapper }) => wrapper)),
    h("details", {}, h("summary", {}, "More options"), field("Further keys, as JSON", further, "Any key of a definition. These override the fields above.")),
  );
  element.addEventListener("input", showWhatApplies);
  showWhatApplies();
  return { element, read };
}
