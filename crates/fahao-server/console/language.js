// English or Chinese. Every text is written in English as the first argument of `t` or `say`, and is its own key in zh.js.

/** @import { Leaf } from "./dom.js" */
import { REASONS } from "./zh-reasons.js";
import { TEXTS } from "./zh.js";

const KEY = "fahao.language";

function chosen() {
  try {
    return localStorage.getItem(KEY);
  } catch {
    // A browser may forbid storage; its own language then decides.
    return null;
  }
}

const wanted = [chosen() ?? "", ...(globalThis.navigator?.languages ?? [])].find((tag) => /^(en|zh)\b/.test(tag));
export const language = wanted?.startsWith("zh") ? "zh-CN" : "en";
const isEnglish = language === "en";

/** Texts are looked up once, as modules load, so this reloads the page. */
export function switchLanguage() {
  localStorage.setItem(KEY, isEnglish ? "zh" : "en");
  location.reload();
}

/**
 * A text with each `{name}` filled in, as pieces for an element. In `one|many`, the value `count` chooses.
 * @param {string} text
 * @param {Record<string, Leaf | number>} values
 * @returns {Leaf[]}
 */
export function say(text, values = {}) {
  const forms = (isEnglish ? text : (TEXTS[text] ?? text)).split("|");
  const pieces = (forms.at(values.count === 1 ? 0 : -1) ?? "").split(/\{(\w+)\}/);
  const filled = pieces.map((piece, index) => (index % 2 ? (values[piece] ?? `{${piece}}`) : piece));
  return filled.map((piece) => (typeof piece === "number" ? piece.toLocaleString(language) : piece));
}

/**
 * The same as one string.
 * @param {string} text
 * @param {Record<string, string | number>} [values]
 */
export const t = (text, values) => say(text, values).join("");

/** The node's messages, with their translations. */
export const reasonsInLanguage = isEnglish ? {} : REASONS;
