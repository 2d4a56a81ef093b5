// What is wrong, under a heading in plain words, and what to do.

/** @import { Health, Trouble } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { CAUSES } from "./advice.js";
import { codeOf } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { t } from "./language.js";
import { sequenceHref } from "./links.js";
import { commandIn, translated, withoutCommands } from "./reasons.js";

/**
 * The node would tell a program how to send its token.
 * @type {Record<string, string>}
 */
const REFUSALS = {
  unauthorized: t("This needs a token. Sign in, and try again."),
  forbidden: t("Your token does not allow this. Sign in with another."),
};

/** The codes that pass when the node and its stores are back. */
const OUTAGES = ["unreachable", "store_unavailable", "store_rewound"];

/** @param {{ topic: string }} trouble */
export const heading = ({ topic }) => CAUSES[topic]?.[0] ?? t("Cannot be served");

/** @type {Record<Health, Tone>} */
export const TONES = { ok: "good", warning: "warn", failing: "bad" };

/** @type {(troubles: Trouble[]) => Tone} */
export const toneOf = (troubles) => (troubles.some(({ code }) => code) ? "bad" : troubles.length ? "warn" : "good");

/**
 * Commands stand between backticks.
 * @param {string} detail
 */
const prose = (detail) => sentence(detail).split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

/**
 * The node's own words.
 * @type {(tag: "p" | "small", detail: string) => HTMLElement}
 */
export function reason(tag, detail) {
  const translation = translated(detail);
  return h(tag, { lang: translation || /\p{Script=Han}/u.test(detail) ? undefined : "en" }, prose(translation ?? withoutCommands(detail)));
}

/** @param {Trouble} trouble */
function item(trouble) {
  const { sequence, topic, detail } = trouble;
  const advice = CAUSES[topic]?.[1];
  return h(
    "li",
    { class: `notice ${toneOf([trouble])}` },
    h("strong", {}, heading(trouble)),
    sequence && h("a", { class: "name", href: sequenceHref(sequence) }, sequence),
    advice && h("p", {}, advice),
    reason(advice ? "small" : "p", detail),
  );
}

/** @param {Trouble[]} troubles */
export const troubleList = (troubles) => troubles.length > 0 && h("ul", { class: "troubles", "aria-label": t("Troubles") }, troubles.map(item));

/** @param {unknown} error */
export function failure(error) {
  const code = codeOf(error) ?? "";
  const detail = error instanceof Error ? error.message : String(error);
  const advice = CAUSES[commandIn(detail)?.[1] ?? ""]?.[1];
  const content = REFUSALS[code] ?? [reason("p", detail), advice && h("p", {}, advice)];
  return h("div", { class: "notice bad", role: "alert", "data-outage": OUTAGES.includes(code) }, content);
}
