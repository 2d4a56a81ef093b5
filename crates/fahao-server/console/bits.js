// The bit fields of a layout or of one ID, and their drawing.

/** @import { BitField, Decoded, Sequence } from "./types.js" */
import { h } from "./dom.js";
import { plural } from "./format.js";

const CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const COUNTER = [{ name: "counter", bits: 63 }];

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
      h("b", {}, name),
      h("small", {}, plural(bits, "bit")),
    );
    item.style.flexGrow = String(bits);
    return item;
  });
  return h("ol", { class: "bits", "aria-label": "Bit fields" }, items);
}

/**
 * @param {Sequence} sequence
 * @param {Decoded} decoded
 */
export function idDiagram({ kind, capacity, scramble, format }, { id, version }) {
  if (kind === "uuid") return bitDiagram(uuidFields(version), uuidValue(id));
  // Scrambling and formatting leave an ID whose own bits are not the fields'.
  if (scramble || format) return capacity.fields && bitDiagram(capacity.fields);
  return bitDiagram(capacity.fields ?? COUNTER, BigInt(id));
}
