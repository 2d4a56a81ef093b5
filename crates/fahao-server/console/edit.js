// Changing the keys of a definition that are not frozen. Only those that the operator has touched are sent,
// and only if the sequence is still as the form has shown it.

/** @import { Definition, Sequence } from "./types.js" */
import { changeSequence, getSequence } from "./api.js";
import { h } from "./dom.js";
import { form, submit } from "./forms.js";
import { t } from "./language.js";
import { SMALL, accessChoices, furtherField, furtherKeys, optionField } from "./options.js";
import { confirmChange } from "./sign-in.js";
import { card, code, facts, notice } from "./widgets.js";

/**
 * @param {Sequence} sequence
 * @returns {import("./options.js").Option[]}
 */
function tunable({ kind, keyed, capacity }) {
  const isCounter = kind === "segment" || kind === "strict";
  const all = [
    { key: "description", label: t("Description") },
    { key: "access", label: t("Who may draw"), choices: accessChoices("open") },
    { key: "quota", label: t("Quota"), placeholder: capacity.quota ?? "none" },
    (isCounter || kind === "ledger") && { key: "max", label: t("Last number"), isNumeric: true, placeholder: t("as high as fits") },
    kind === "ledger" && { key: "format", label: t("Format"), placeholder: "{id}" },
    kind === "segment" && { key: "step", label: t("Least step"), ...SMALL },
    kind === "segment" && { key: "max_step", label: t("Largest step"), ...SMALL },
    kind === "segment" && { key: "runway", label: t("Runway"), placeholder: "10m" },
    isCounter && { key: "margin", label: t("Least skip after a loss"), isNumeric: true, placeholder: keyed ? "1000" : "1000000" },
    isCounter && { key: "on_loss", label: t("After a loss"), choices: { skip: t("Skip ahead"), refuse: t("Stop until it is advanced") } },
    kind === "snowflake" && { key: "max_lead", label: t("Most that IDs run ahead"), placeholder: "1s" },
    kind === "snowflake" && { key: "reserved_workers", label: t("Reserved worker numbers"), placeholder: "0-31,64" },
  ];
  return all.filter((option) => option !== false);
}

/** @param {Definition} patch */
const warnings = ({ access, max, expire, stripes, format }) => [
  access === "token" && t("Callers without a token that covers it will be refused."),
  access === "open" && t("Anyone who can reach a node will be able to draw from it."),
  max !== undefined && t("The last number can never be lowered again."),
  format !== undefined && t("The format holds from the next number on. Earlier entries keep their IDs."),
  expire === true && t("Keys that end will start over, and so repeat their numbers. This cannot be turned off."),
  stripes !== undefined && t("A stripe that is removed is gone for good."),
];

/** @type {(sequence: Sequence, changed: () => unknown) => { element: HTMLElement, follow: (latest: Sequence) => void }} */
export function editCard(sequence, changed) {
  let present = sequence;
  const valueOf = (/** @type {string} */ key) => /** @type {Definition} */ ({ ...present })[key];
  const fields = tunable(sequence).map((option) => {
    const made = optionField({ ...option, value: String(valueOf(option.key) ?? "") });
    return { ...made, unset: Object.keys(option.choices ?? {})[0] ?? "", saved: made.input.value };
  });
  const further = furtherField('{"stripes": {"west": 2}}');
  const shown = (/** @type {unknown} */ value) => (value === undefined || value === null ? t("the default") : code(JSON.stringify(value)));

  /**
   * Shows what has been changed elsewhere, in the fields that the operator has not touched.
   * @param {Sequence} latest
   */
  function follow(latest) {
    if (latest.revision === present.revision) return;
    present = latest;
    for (const field of fields) {
      const value = String(valueOf(field.key) ?? field.unset);
      if (field.input.value.trim() === field.saved) field.input.value = value;
      field.saved = value;
    }
  }

  async function save() {
    const before = present;
    const touched = fields.filter(({ input, saved }) => input.value.trim() !== saved);
    const patch = { ...Object.fromEntries(touched.map(({ key, read }) => [key, read() ?? null])), ...furtherKeys(further.input.value) };
    if (!Object.keys(patch).length) {
      follow(await getSequence(before.name));
      if (present.revision !== before.revision) throw new Error(t("Someone else has changed this sequence. The form now shows it as it is."));
      return h("p", { class: "notice" }, t("Nothing has been changed."));
    }
    const differences = facts(Object.entries(patch).map(([key, value]) => [key, [shown(valueOf(key)), " → ", shown(value)]]));
    if (!(await confirmChange(t("Change this sequence?"), t("Change"), differences, t("Every node follows within seconds."), ...warnings(patch)))) return;
    const after = await changeSequence(before, patch).finally(changed);
    for (const field of touched) field.saved = field.input.value.trim();
    follow(after);
    further.input.value = "";
    const isCapped = patch.max !== undefined && after.capacity.ids === before.capacity.ids;
    if (isCapped) return h("p", { class: "notice warn" }, t("Changed, but it has no more IDs than before: its format or its scrambling has no room for them."));
    return notice(t("Changed."));
  }

  const controls = h("div", { class: "fields" }, fields.map(({ wrapper }) => wrapper));
  const editing = form(save, controls, further.element, h("div", {}, submit(t("Save…"))));
  return { element: card(t("Edit"), t("The rest is frozen, because it decides which IDs exist."), editing), follow };
}
