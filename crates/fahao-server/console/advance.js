// Raising a counter, or one key of a keyed sequence.

/** @import { Sequence } from "./types.js" */
import { advance, codeOf, getKey } from "./api.js";
import { h } from "./dom.js";
import { exact } from "./format.js";
import { WHOLE_NUMBER, field, form, select, submit, textInput } from "./forms.js";
import { say, t } from "./language.js";
import { confirmChange, requireRole } from "./sign-in.js";
import { card, code, named, notice } from "./widgets.js";

/** @type {(sequence: Sequence, changed: () => unknown) => HTMLElement} */
export function advanceCard({ name, keyed, reset }, changed) {
  const how = select({ by: t("By a margin"), to: t("To a number") });
  const input = textInput({ ...WHOLE_NUMBER, required: true, class: "mono" });
  const keyInput = textInput({ placeholder: t("every key") });

  async function run() {
    const [number, key] = [input.value.trim(), keyInput.value || undefined];
    const values = { name: named(name), number: h("b", {}, exact(number)) };
    if (!(await requireRole("admin"))) return;
    const lacks = (/** @type {unknown} */ error) => codeOf(error) === "unknown_key" || Promise.reject(error);
    const isNew = key !== undefined && (await getKey(name, key).then(() => false, lacks));
    const isSure = await confirmChange(
      t("Advance this counter?"),
      t("Advance"),
      how.value === "to" ? say("{name} will advance to {number} on every node.", values) : say("{name} will advance by {number} on every node.", values),
      keyed && (key ? say("This holds for the key {key} alone.", { key: named(key) }) : t("This holds for every key, old or new.")),
      isNew && h("b", {}, t("There is no such key, so this creates it. Keys are compared exactly, spaces too.")),
      reset && t("This holds for the present period."),
      t("The numbers skipped are lost for good, because a counter never moves down."),
    );
    if (!isSure) return;
    const { floor, note, unreached = [] } = await advance(name, { [how.value]: number, key });
    input.value = "";
    changed();
    const promise = note
      ? say("Advanced to {floor}. That is the counter's floor, not the lowest ID.", { floor: code(floor) })
      : say("Advanced. Within seconds, no node issues a number below {floor}.", { floor: code(floor) });
    return notice(isNew && `${t("The key is new.")} `, promise, unreached.map((store) => ` ${t("The stripe in {store} follows when its store is back.", { store })}`));
  }

  const controls = h("div", { class: "row" }, keyed && field(t("Key to advance"), keyInput), field(t("How"), how), field(t("Number"), input), submit(t("Advance…")));
  return card(t("Advance"), t("If its counter has gone back, or to skip past IDs made elsewhere."), form(run, controls));
}
