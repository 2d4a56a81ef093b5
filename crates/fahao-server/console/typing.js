// Keeping what has been typed through a reload of the page.

import { byId } from "./dom.js";

const KEY = "fahao.typing";

/** @returns {(HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement)[]} */
const controls = () => Array.from(byId("page").querySelectorAll("form :is(input:not([readonly], [type=password]), select, textarea)"));

/** @param {Element} control */
const isBox = (control) => control.matches("[type=checkbox], [type=radio]");

export function keepTyping() {
  const values = controls().map((control) => (control instanceof HTMLInputElement && isBox(control) ? control.checked : control.value));
  sessionStorage.setItem(KEY, JSON.stringify(values));
}

/**
 * Puts it back in order as the controls appear, since one choice can bring further fields.
 * @param {AbortSignal} signal
 */
export function restoreTyping(signal) {
  /** @type {(string | boolean)[]} */
  let values = [];
  try {
    values = JSON.parse(sessionStorage.getItem(KEY) ?? "[]");
    sessionStorage.removeItem(KEY);
  } catch {
    // A browser may forbid storage, and then nothing was kept.
  }
  let next = 0;
  function restore() {
    for (let control; next < values.length && (control = controls()[next]); next++) {
      const given = { [isBox(control) ? "checked" : "value"]: values[next] };
      if (Object.entries(given).every(([name, value]) => Reflect.get(control, name) === value)) continue;
      Object.assign(control, given);
      control.closest("details")?.toggleAttribute("open", true);
      for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
    }
    if (next === values.length) watcher.disconnect();
  }
  const watcher = new MutationObserver(restore);
  watcher.observe(byId("page"), { childList: true, subtree: true });
  signal.addEventListener("abort", () => watcher.disconnect());
  restore();
}
