// What is wrong, under a heading in plain words. The node's own detail gives the next step.

/** @import { Trouble } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { sequenceHref } from "./links.js";

/** @type {Record<string, string>} */
const HEADINGS = {
  store_unavailable: "A store is down",
  store_rewound: "A store has lost data",
  exhausted: "No IDs are left",
  no_worker: "No worker number is free",
  clock: "The clock is behind",
  overloaded: "Overloaded",
  conflict: "Cannot be served as it is",
  unavailable: "Not issuing",
};

/** @param {Trouble} trouble */
export function heading({ code, detail }) {
  if (code) return HEADINGS[code] ?? "Cannot be served";
  if (/are left|ends at/.test(detail)) return "Nearing its end";
  return /clock/.test(detail) ? "Check the clock" : "Warning";
}

/** @type {(troubles: Trouble[]) => Tone} */
export const toneOf = (troubles) => (troubles.some(({ code }) => code) ? "bad" : troubles.length ? "warn" : "good");

/**
 * The node writes commands between backticks.
 * @param {string} detail
 */
const prose = (detail) => sentence(detail).split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @param {Trouble} trouble */
function item(trouble) {
  const { sequence, detail } = trouble;
  return h(
    "li",
    { class: `notice ${toneOf([trouble])}` },
    h("strong", {}, heading(trouble)),
    sequence && h("a", { class: "name", href: sequenceHref(sequence) }, sequence),
    h("p", {}, prose(detail)),
  );
}

/** @param {Trouble[]} troubles */
export const troubleList = (troubles) => troubles.length > 0 && h("ul", { class: "troubles", "aria-label": "Troubles" }, troubles.map(item));

/** @param {unknown} error */
export const failure = (error) =>
  h("p", { class: "notice bad", role: "alert" }, prose(error instanceof Error ? error.message : String(error)));
