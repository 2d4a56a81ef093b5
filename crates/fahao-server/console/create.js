// The page that creates a sequence, with a preview that follows the form.

/** @import { Definition } from "./types.js" */
/** @import { Page } from "./main.js" */
import { createSequence, preview } from "./api.js";
import { bitDiagram } from "./bits.js";
import { definitionEditor } from "./definition.js";
import { confirmStep } from "./dialog.js";
import { fill, h } from "./dom.js";
import { capacityFacts } from "./figures.js";
import { field, form, submit, textInput } from "./forms.js";
import { sequenceHref } from "./links.js";
import { requireAdmin } from "./sign-in.js";
import { failure, troubleList } from "./troubles.js";
import { card, facts, loading } from "./widgets.js";

const TYPING_PAUSE_MS = 250;

/** @param {() => Definition} read */
async function previewOf(read) {
  const definition = read();
  const { ids, capacity, troubles } = await preview(definition);
  return [
    h("ol", { class: "ids", "aria-label": "First IDs" }, ids.map((id) => h("li", {}, id))),
    Boolean(definition.scramble) && h("p", { class: "muted" }, "The real IDs will differ: these use a throwaway key."),
    capacity.fields && bitDiagram(capacity.fields),
    facts([...capacityFacts(capacity, definition.reset), ["Definition", h("code", { class: "json" }, JSON.stringify(definition, null, 2))]]),
    troubleList(troubles),
  ];
}

/** @type {Page} */
export function createPage(_, signal) {
  const name = textInput({ required: true, pattern: ".*[^.\\s].*", title: "More than dots and spaces", placeholder: "orders" });
  const description = textInput({ placeholder: "optional" });
  const editor = definitionEditor();
  const shown = h("div", { class: "body stack", "aria-live": "polite" }, loading());

  let latest = 0;
  async function showPreview() {
    const turn = ++latest;
    const content = await previewOf(editor.read).catch(failure);
    if (turn === latest) fill(shown, content);
  }
  let typing = 0;
  editor.element.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(showPreview, TYPING_PAUSE_MS);
  });
  void showPreview();

  async function create() {
    const chosen = name.value.trim();
    const definition = { description: description.value.trim() || undefined, ...editor.read() };
    // A definition that would be refused is not worth a token or a confirmation.
    await preview(definition);
    if (signal.aborted || !(await requireAdmin())) return;
    const isSure = await confirmStep(
      "Create this sequence?",
      "Create",
      "The kind, layout and format of ",
      h("b", { class: "name" }, chosen),
      " are frozen from now on. It can be retired, but its name can never start over.",
    );
    if (!isSure) return;
    await createSequence(chosen, definition);
    if (!signal.aborted) location.hash = sequenceHref(chosen);
  }

  const naming = h("div", { class: "fields" }, field("Name", name), field("Description", description));
  const editing = h("div", { class: "card" }, form(create, naming, editor.element, h("div", {}, submit("Create…"))));
  const lead = h("p", { class: "lead" }, "Try definitions freely: nothing is written until you create one, which needs the admin token.");
  return {
    title: "New sequence",
    content: [h("div", {}, h("h1", {}, "New sequence"), lead), h("div", { class: "columns" }, editing, card("Preview", "Its first IDs.", shown))],
  };
}
