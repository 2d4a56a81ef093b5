// Looking up one key of a keyed sequence.

import { codeOf, getKey } from "./api.js";
import { h } from "./dom.js";
import { duration } from "./format.js";
import { field, questionForm, submit, textInput } from "./forms.js";
import { t } from "./language.js";
import { card, code, facts, named } from "./widgets.js";

/** @param {string} name */
export function keyCard(name) {
  const key = textInput({ required: true });
  async function lookUp() {
    try {
      const { last, hash, ttl_ms } = await getKey(name, key.value);
      return facts([
        [t("Key"), named(key.value)],
        [t("Last number"), hash ? t("It is a hash, with a number for each field.") : code(last)],
        [t("Ends in"), ttl_ms !== undefined && duration(ttl_ms / 1000)],
      ]);
    } catch (error) {
      if (codeOf(error) !== "unknown_key") throw error;
      return h("p", { class: "notice" }, t("This key has no number yet, or has ended. Keys are compared exactly, spaces too."));
    }
  }
  return card(t("Look up a key"), "", questionForm(lookUp, h("div", { class: "row" }, field(t("Key"), key), submit(t("Look up")))));
}
