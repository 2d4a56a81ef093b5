// The bit fields of a layout or of one ID, and their drawing.

/** @import { BitField, Decoded, Sequence } from "./types.js" */
import { h } from "./dom.js";
import { t } from "./language.js";

const CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
/** @type {Record<string, string>} */
const NAMES = {
  time: t("time"),
  datacenter: t("datacenter"),
  worker: t("worker"),
  sequence: t("sequence"),
  counter: t("counter"),
  shard: t("shard"),
  version: t("version"),
  variant: t("variant"),
  clock: t("clock"),
  node: t("node"),
  hash: t("hash"),
  random: t("random"),
};
const COUNTER = [{ name: "counter", bits: 63 }];
const FOR_SQL_SERVER = [
  { name: "random", bits: 32 },
  { name: "counter", bits: 16 },
  { name: "version", bits: 4 },
  { name: "counter", bits: 12 },
  { name: "variant", bits: 2 },
  { name: "counter", bits: 14 },
  { name: "time", bits: 48 },
];

/**
 * The fields that RFC 9562 gives a version.
 * @param {number | undefined} version
 * @returns {BitField[]}
 */
function uuidFields(version) {
  const around = (/** @type {string} */ high, /** @type {string} */ middle) => [
    { name: high, bits: 48 },
    { name: "version", bits: 4 },
    { name: middle, bits: 12 },
    { name: "variant", bits: 2 },
  ];
  if (version === 1 || version === 6) return [...around("time", "time"), { name: "clock", bits: 14 }, { name: "node", bits: 48 }];
  const rest = version === 3 || version === 5 ? "hash" : "random";
  return [...around(version === 7 ? "time" : rest, rest), { name: rest, bits: 62 }];
}

/** @param {string} id Hexadecimal, or a ULID. */
function uuidValue(id) {
  if (id.length !== 26) return BigInt(`0x${id.replaceAll("-", "")}`);
  return [...id.toUpperCase()].reduce((value, digit) => value * 32n + BigInt(CROCKFORD.indexOf(digit)), 0n);
}

/**
 * @param {BitField[]} fields From the top.
 * @param {bigint} [value] Without one, only the widths are drawn.
 */
export function bitDiagram(fields, value) {
  const total = fields.reduce((sum, { bits }) => sum + bits, 0);
  const digits = value?.toString(2).padStart(total, "0");
  let start = 0;
  const items = fields.map(({ name, bits }) => {
    const own = digits?.slice(start, (start += bits));
    const cells = [...(own ?? "0".repeat(bits))].map((digit) => h("i", { class: digit === "1" ? "set" : undefined }));
    const item = h(
      "li",
      { "data-field": name },
      h("div", { class: "cells", role: own && "img", "aria-label": own }, cells),
      h("b", {}, NAMES[name] ?? name),
      h("small", {}, t("{count} bit|{count} bits", { count: bits })),
    );
    item.style.flexGrow = String(bits);
    return item;
  });
  return h("ol", { class: "bits", "aria-label": t("Bit fields") }, items);
}

/** @param {Decoded} decoded */
export const uuidDiagram = ({ id, uuid, version, time }) => bitDiagram(version === 8 && time ? FOR_SQL_SERVER : uuidFields(version), uuidValue(uuid ?? id));

/**
 * @param {Sequence} sequence
 * @param {Decoded} decoded
 */
export function idDiagram({ kind, capacity, scramble, format }, decoded) {
  if (kind === "uuid") return uuidDiagram(decoded);
  // Scrambling and formatting leave an ID whose own bits are not the fields'.
  if (scramble || format) return capacity.fields && bitDiagram(capacity.fields);
  return bitDiagram(capacity.fields ?? COUNTER, BigInt(decoded.id));
}
