// Taking an ID apart.

/** @import { Decoded } from "./types.js" */
/** @import { Page } from "./main.js" */
import { codeOf, decode, decodeUuid, getSequence, listSequences } from "./api.js";
import { idDiagram, uuidDiagram } from "./bits.js";
import { fill, h } from "./dom.js";
import { duration, localTime } from "./format.js";
import { field, questionForm, submit, textInput } from "./forms.js";
import { t } from "./language.js";
import { hasRole } from "./session.js";
import { facts, muted, title } from "./widgets.js";

const SUGGESTIONS = 100;

/** @param {Decoded} decoded */
function decodedFacts({ id, time, unix_ms, datacenter, worker, sequence, counter, period, key, shard, version, prefix, uuid }) {
  const code = (/** @type {string | number | undefined} */ value) => value !== undefined && h("code", {}, String(value));
  const age = (Date.now() - (unix_ms ?? 0)) / 1000;
  return facts([
    [t("ID"), code(id)],
    [t("Time"), time && [code(time), " ", muted(age < 0 ? t("in {time}", { time: duration(-age) }) : t("{time} ago", { time: duration(age) }))]],
    [t("Your time"), time && localTime(time)],
    [t("Datacenter"), code(datacenter)],
    [t("Worker"), code(worker)],
    [t("Place in its tick"), code(sequence)],
    [t("Period"), code(period)],
    [t("Key"), code(key)],
    [t("Counter"), code(counter)],
    [t("Shard"), code(shard)],
    [t("Prefix"), code(prefix)],
    ["UUID", code(uuid)],
    [t("UUID version"), code(version)],
  ]);
}

/** @param {string} id */
async function explainUuid(id) {
  const decoded = await decodeUuid(id).catch((error) => {
    throw codeOf(error) === "bad_request" ? new Error(t("This is no UUID or ULID. For any other ID, name its sequence.")) : error;
  });
  return [uuidDiagram(decoded), decodedFacts(decoded)];
}

/**
 * @param {string} name
 * @param {string} id
 */
async function explain(name, id) {
  if (!name) return explainUuid(id);
  const sequence = await getSequence(name);
  const isHidden = Boolean(sequence.scramble) && !hasRole("admin");
  const decoded = await decode(name, id, isHidden);
  return [
    idDiagram(sequence, decoded),
    decodedFacts(decoded),
    isHidden && h("p", { class: "notice" }, t("This ID is well formed. Only an admin token shows what scrambling hides.")),
  ];
}

/** An input that suggests the first names; any other may be typed. */
function nameField() {
  const input = textInput({ list: "names", placeholder: t("not needed for a UUID") });
  const names = h("datalist", { id: "names" });
  listSequences({ limit: String(SUGGESTIONS) }).then(
    ({ sequences }) => fill(names, sequences.map(({ name }) => h("option", { value: name }))),
    () => fill(names),
  );
  return { input, elements: [field(t("Sequence"), input), names] };
}

/** @param {string} [name] Without one, the form asks for it. */
export function decodeForm(name) {
  const asked = name === undefined ? nameField() : undefined;
  const id = textInput({ required: true, pattern: ".*\\S.*", class: "mono" });
  return questionForm(
    () => explain(name ?? asked?.input.value.trim() ?? "", id.value.trim()),
    h("div", { class: "row" }, asked?.elements, field(t("ID"), id), submit(t("Decode"))),
  );
}

/** @type {Page} */
export function decodePage() {
  const lead = t("See when and where an ID was made. This does not tell whether it was ever issued.");
  return { title: t("Decode"), content: [title(t("Decode an ID"), lead), h("div", { class: "card" }, decodeForm())] };
}
