// The node's own words in the operator's language, and without the commands for which these pages have forms.

import { reasonsInLanguage } from "./language.js";

/**
 * Each with the topic whose advice names its form, if it needs any.
 * @type {Record<string, string>}
 */
const COMMANDS = {
  "store reopen": "store_held",
  "sequence advance \"": "counter_held",
  "ledger resume": "ledger_stopped",
  "sequence lift": "skip",
  "clock accept": "clock",
  "sequence list": "",
  "token list": "",
  "ledger summary": "",
};

/** @param {string} text */
export const commandIn = (text) => Object.entries(COMMANDS).find(([command]) => text.includes(`\`fahao ${command}`));

/** @type {[RegExp, string][]} */
const TEMPLATES = Object.entries(reasonsInLanguage)
  .sort(([one], [other]) => other.length - one.length)
  .map(([template, translation]) => [new RegExp(`^${template.replace(/[.*+?^$()|[\]\\{}]/g, "\\$&").replaceAll("\\{\\}", "(.*?)")}$`, "s"), translation]);

/**
 * The translation of a message, if there is one. A blank may hold a message too.
 * @param {string} detail
 * @returns {string | undefined}
 */
export function translated(detail) {
  for (const [pattern, translation] of TEMPLATES) {
    const blanks = pattern.exec(detail)?.slice(1);
    if (!blanks) continue;
    const inner = (/** @type {string} */ blank) => (blank.length < detail.length && translated(blank)) || blank;
    return translation.replace(/\{(\d)\}/g, (_, index) => inner(blanks[Number(index)] ?? ""));
  }
  return undefined;
}

/** @param {string} detail */
export function withoutCommands(detail) {
  const clauses = detail.split(/(?<=[.;]) /);
  const kept = clauses.filter((clause, index) => !index || !commandIn(clause));
  return kept.join(" ").replace(/;$/, "");
}
