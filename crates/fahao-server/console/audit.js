// The page that says who changed what.

/** @import { AuditEvent } from "./types.js" */
/** @import { Page } from "./main.js" */
import { listEvents } from "./api.js";
import { fill, h } from "./dom.js";
import { instant } from "./format.js";
import { field, form, submit, textInput } from "./forms.js";
import { t } from "./language.js";
import { href, sequenceHref } from "./links.js";
import { onSession, session } from "./session.js";
import { gate } from "./sign-in.js";
import { failure } from "./troubles.js";
import { badge, card, code, empty, loading, muted, named, table, title } from "./widgets.js";

const shown = (/** @type {unknown} */ value) => (value === null ? muted(t("none")) : code(typeof value === "string" ? value : JSON.stringify(value)));

/** @param {AuditEvent} event */
function eventRow({ time, by, address, action, sequence, key, subject, changes, failed }) {
  const about = [sequence && h("a", { href: sequenceHref(sequence), class: "name" }, sequence), ...[key, subject].map((text) => text && h("div", {}, named(text)))];
  const lines = changes.map(({ key, from, to }) => h("div", {}, key, ": ", from !== null && [shown(from), " → "], shown(to)));
  const who = [instant(time), h("div", {}, named(by), " ", address && muted(address))];
  return [who, [h("div", {}, code(action), " ", failed && badge(failed, "bad")), ...about], h("div", { class: "name" }, lines)];
}

/** @type {(sequence?: string, after?: string) => Promise<import("./dom.js").Child>} */
async function eventTable(sequence, after) {
  const { events, next } = await listEvents(sequence, after);
  if (!events.length) return empty(t("No changes"), t("The store keeps the latest 10,000. Only those that your token covers are shown."));
  const columns = [t("Time"), t("Action"), t("Changes")];
  const earlier = next && h("nav", { class: "pager" }, h("a", { href: href("/audit", { sequence, after: next }) }, t("Earlier changes")));
  return [table(t("Changes"), columns, events.map(eventRow), "wraps"), earlier];
}

/** @type {Page} */
export function auditPage(query, signal) {
  const sequence = query.get("sequence") ?? undefined;
  const name = textInput({ value: sequence ?? "" });
  async function choose() {
    location.hash = href("/audit", { sequence: name.value.trim() });
  }
  const filter = form(choose, h("div", { class: "row" }, field(t("Only this sequence"), name), submit(t("Show"))));
  const body = h("div");
  async function draw() {
    const asked = session();
    if (!asked) return fill(body, gate(t("The audit needs a token")));
    fill(body, card(t("Changes"), "", loading()));
    const content = await eventTable(sequence, query.get("after") ?? undefined).catch(failure);
    if (asked === session()) fill(body, card(t("Changes"), "", filter, content));
  }
  onSession(draw, signal);
  void draw();
  return { title: t("Audit"), content: [title(t("Audit"), t("Who changed what, newest first.")), body] };
}
