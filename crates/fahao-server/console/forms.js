// Labelled controls, and forms that report their own failures.

/** @import { Attributes, Child } from "./dom.js" */
import { fill, h } from "./dom.js";
import { t } from "./language.js";
import { failure } from "./troubles.js";

let made = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${++made}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, hint && h("small", { id: `${control.id}-hint` }, hint));
}

/** @param {Attributes} [attributes] */
export const textInput = (attributes) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** Text, because an input of type `number` would round a 64-bit value. */
export const WHOLE_NUMBER = { inputmode: "numeric", pattern: "\\s*[0-9]+\\s*", title: t("Digits only") };

/**
 * @param {Record<string, string>} options Values and their labels.
 * @param {Attributes} [attributes]
 */
export const select = (options, attributes) =>
  h("select", attributes, Object.entries(options).map(([value, label]) => h("option", { value }, label)));

/** @param {string} label */
export const submit = (label) => h("button", { class: "primary" }, label);

/** @typedef {(action: () => Promise<Child | void>, ...content: Child[]) => HTMLFormElement} Form */

/**
 * @param {Child[]} content
 * @param {(outcome: HTMLElement, element: HTMLElement) => Promise<void>} run
 */
function makeForm(content, run) {
  const outcome = h("div", { class: "stack outcome", "aria-live": "polite" });
  const element = h("form", { class: "body stack" }, ...content, outcome);
  element.addEventListener("input", () => fill(outcome));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    void run(outcome, element);
  });
  return element;
}

/**
 * A form that runs one `action` at a time, and shows below itself what that returns or throws,
 * until its input changes.
 * @type {Form}
 */
export const form = (action, ...content) =>
  makeForm(content, async (outcome, { classList }) => {
    if (classList.contains("busy")) return;
    classList.add("busy");
    fill(outcome);
    fill(outcome, (await action().catch(failure)) ?? undefined);
    classList.remove("busy");
  });

/**
 * A form that only asks. An answer to anything but its present input is dropped.
 * @type {Form}
 */
export function questionForm(action, ...content) {
  let latest = 0;
  const element = makeForm(content, async (outcome, { classList }) => {
    const turn = ++latest;
    classList.add("busy");
    fill(outcome);
    const answer = await action().catch(failure);
    if (turn !== latest) return;
    fill(outcome, answer ?? undefined);
    classList.remove("busy");
  });
  element.classList.add("question");
  element.addEventListener("input", () => {
    latest++;
    element.classList.remove("busy");
  });
  return element;
}

/**
 * Asks again the questions within `parent` that show an answer, which a change may have outdated.
 * @param {Element} parent
 */
export function askAgain(parent) {
  for (const element of parent.querySelectorAll("form")) {
    if (element.matches(".question:is(.busy, :has(.outcome > *))")) element.requestSubmit();
  }
}
