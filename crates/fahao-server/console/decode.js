// Taking an ID apart.

/** @import { Decoded } from "./types.js" */
/** @import { Page } from "./main.js" */
import { decode, getSequence, listSequences } from "./api.js";
import { idDiagram } from "./bits.js";
import { fill, h } from "./dom.js";
import { duration } from "./format.js";
import { field, form, submit, textInput } from "./forms.js";
import { session } from "./session.js";
import { facts, muted } from "./widgets.js";

const SUGGESTIONS = 100;

/** @param {Decoded} decoded */
function decodedFacts({ id, time, unix_ms, datacenter, worker, sequence, counter, date, shard, version }) {
  const code = (/** @type {string | number | undefined} */ value) => value !== undefined && h("code", {}, String(value));
  const age = (Date.now() - (unix_ms ?? 0)) / 1000;
  return facts([
    ["ID", code(id)],
    ["Time", time && [code(time), muted(age < 0 ? ` in ${duration(-age)}` : ` ${duration(age)} ago`)]],
    ["Datacenter", code(datacenter)],
    ["Worker", code(worker)],
    ["Place in its tick", code(sequence)],
    ["Period", code(date)],
    ["Counter", code(counter)],
    ["Shard", code(shard)],
    ["UUID version", code(version)],
  ]);
}

/**
 * @param {string} name
 * @param {string} id
 */
async function explain(name, id) {
  const sequence = await getSequence(name);
  const isHidden = Boolean(sequence.scramble) && !session()?.admin;
  const decoded = await decode(name, id, isHidden);
  return [
    idDiagram(sequence, decoded),
    decodedFacts(decoded),
    isHidden && h("p", { class: "notice" }, "This ID is well formed. Only an admin token shows what scrambling hides."),
  ];
}

/** An input that suggests the first names; any other may be typed. */
function nameField() {
  const input = textInput({ required: true, list: "names" });
  const names = h("datalist", { id: "names" });
  listSequences({ limit: String(SUGGESTIONS) }).then(
    ({ sequences }) => fill(names, sequences.map(({ name }) => h("option", { value: name }))),
    () => fill(names),
  );
  return { input, elements: [field("Sequence", input), names] };
}

/** @param {string} [name] Without one, the form asks for it. */
export function decodeForm(name) {
  const asked = name === undefined ? nameField() : undefined;
  const id = textInput({ required: true, pattern: ".*\\S.*", class: "mono" });
  return form(
    () => explain(name ?? asked?.input.value.trim() ?? "", id.value.trim()),
    h("div", { class: "row" }, asked?.elements, field("ID", id), submit("Decode")),
  );
}

/** @type {Page} */
export function decodePage() {
  const lead = h("p", { class: "lead" }, "See when and where an ID was made. This does not tell whether it was ever issued.");
  return { title: "Decode", content: [h("div", {}, h("h1", {}, "Decode an ID"), lead), h("div", { class: "card" }, decodeForm())] };
}
