// The rarer steps in a sequence's life. Each says what will follow before it asks.

/** @import { Sequence, Store } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { act, createSequence, retireSequence } from "./api.js";
import { h } from "./dom.js";
import { WHOLE_NUMBER, field, form, select, textInput } from "./forms.js";
import { say, t } from "./language.js";
import { confirmChange } from "./sign-in.js";
import { card, named } from "./widgets.js";

/**
 * @typedef {object} Step
 * @property {string} verb
 * @property {string} about
 * @property {Child} [control]
 * @property {() => Child} consequence
 * @property {() => Promise<unknown>} run
 * @property {() => string} done
 */

/** @type {(name: string) => Step} */
const retire = (name) => ({
  verb: t("Retire"),
  about: t("Stop issuing from it."),
  consequence: () => say("Within seconds, every node refuses {name}. Clients go on until the IDs that they hold run out. It can be revived.", { name: named(name) }),
  run: () => retireSequence(name),
  done: () => t("Retired. Within seconds, every node refuses it."),
});

/** @type {(name: string) => Step} */
const revive = (name) => ({
  verb: t("Revive"),
  about: t("Issue from it again."),
  consequence: () => say("{name} goes on where it stopped, with the definition that it had.", { name: named(name) }),
  run: () => createSequence(name, {}),
  done: () => t("Revived. It issues IDs again."),
});

/** @type {(name: string, targets: string[]) => Step} */
function move(name, targets) {
  const target = select(Object.fromEntries(targets.map((store) => [store, store])));
  return {
    verb: t("Move"),
    about: t("Go on in another store, while serving."),
    control: field(t("To the store"), target),
    consequence: () =>
      say("The counter of {name} is sealed, and goes on above that in {store}. Every node must have that store. A Leaf that shares the old row can no longer draw from it.", {
        name: named(name),
        store: named(target.value),
      }),
    run: () => act("POST", name, "move", { store: target.value }),
    done: () => t("Moved to {store}.", { store: target.value }),
  };
}

/** @type {(name: string, store: string) => Step} */
const callOff = (name, store) => ({
  verb: t("Call off the move"),
  about: t("A move to {store} is unfinished.", { store }),
  consequence: () => say("{name} stays in its old store, and may leave a gap.", { name: named(name) }),
  run: () => act("DELETE", name, "move"),
  done: () => t("The move is called off."),
});

/** @type {(name: string) => Step} */
function adopt(name) {
  const worker = textInput({ ...WHOLE_NUMBER, required: true, maxlength: 15 });
  return {
    verb: t("Adopt"),
    about: t("Take over the worker number of a Leaf node that is gone for good."),
    control: field(t("Worker"), worker),
    consequence: () =>
      t("The ZooKeeper node of worker {worker} is deleted, and fahao takes the number. If that Leaf still runs, or starts from its cache file, IDs repeat.", { worker: worker.value }),
    run: () => act("POST", name, "adopt", { worker: Number(worker.value) }),
    done: () => t("Adopted worker {worker}.", { worker: worker.value }),
  };
}

/** @type {(name: string) => Step} */
const lift = (name) => ({
  verb: t("Lift the skip"),
  about: t("Let new keys begin at their start again."),
  consequence: () => t("If a key that was born in the lost time comes back, it repeats its numbers."),
  run: () => act("POST", name, "lift"),
  done: () => t("Lifted. New keys begin at their start again."),
});

/** @type {(name: string) => Step} */
function redate(name) {
  const from = textInput({ ...WHOLE_NUMBER, placeholder: t("as fahao recorded it") });
  return {
    verb: t("Back to today"),
    about: t("If a wrong date has carried it into the future."),
    control: field(t("From the number"), from),
    consequence: () => t("Later IDs are below those of the wrong date. A number that you give must be above all that were issued today, or IDs repeat."),
    run: () => act("POST", name, "redate", { from: from.value.trim() || undefined }),
    done: () => t("It is back in today's period."),
  };
}

/**
 * The steps that apply to a sequence as it stands.
 * @param {Sequence} sequence
 * @param {Store[]} stores
 * @returns {Step[]}
 */
export function stepsOf({ name, kind, keyed, stripes, reset, retired, moving_to, workers, counters, troubles }, stores) {
  if (retired) return [revive(name)];
  const isOneCounter = (kind === "segment" || kind === "strict") && !keyed && !stripes;
  const targets = stores.map((store) => store.name).filter((store) => store !== counters?.[0]?.store);
  const steps = [
    isOneCounter && stores.length > 1 && move(name, targets),
    moving_to !== undefined && callOff(name, moving_to),
    typeof workers === "object" && adopt(name),
    troubles.some(({ topic }) => topic === "skip") && lift(name),
    isOneCounter && reset !== undefined && redate(name),
    retire(name),
  ];
  return steps.filter((step) => step !== false);
}

/** @type {(step: Step, changed: import("./sequence.js").Changed) => HTMLElement} */
export function stepCard({ verb, about, control, consequence, run, done }, changed) {
  async function take() {
    if (!(await confirmChange(t("{verb}?", { verb }), verb, consequence()))) return;
    await run();
    changed(done());
  }
  return card(verb, about, form(take, h("div", { class: "row" }, control, h("button", {}, `${verb}…`))));
}
