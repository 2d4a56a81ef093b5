// The page that lists, creates and revokes tokens.

/** @import { Role, Token } from "./types.js" */
/** @import { Page } from "./main.js" */
import { createToken, findSequence, listTokens, revokeToken } from "./api.js";
import { fill, h } from "./dom.js";
import { instant, listed } from "./format.js";
import { field, form, select, submit, textInput } from "./forms.js";
import { say, t } from "./language.js";
import { onMended } from "./node.js";
import { onSession, session } from "./session.js";
import { confirmChange, gate } from "./sign-in.js";
import { failure } from "./troubles.js";
import { badge, card, empty, loading, muted, named, notice, table, title } from "./widgets.js";

/** @param {Token} token */
function secretNotice({ name, token }) {
  const secret = textInput({ readonly: true, value: token, class: "mono" });
  // Selecting works where the clipboard's API does not: on a node reached over plain HTTP.
  secret.addEventListener("focus", () => secret.select());
  return h("div", { class: "notice good", "data-token": name }, field(t("Secret of {name}", { name }), secret, t("Copy it now. It is never shown again.")));
}

/**
 * Whether all these sequences exist, or the operator means them all the same.
 * @param {string[]} names
 */
async function areMeant(names) {
  const found = await Promise.all(names.map(findSequence));
  const unknown = names.filter((_, index) => found[index]?.retired !== false);
  const warning = say("No sequence in service is named {names}. Names are compared exactly, so check the spelling.", { names: named(listed(unknown)) });
  return !unknown.length || confirmChange(t("Create the token all the same?"), t("Create"), warning);
}

/** @param {(made: Token) => void} created */
function creationForm(created) {
  const name = textInput({ required: true, placeholder: "checkout-service" });
  const role = select({ draw: t("Draw, lease and assign"), read: t("Only look"), write: t("Also raise keys, void and import"), admin: t("Also create and change") });
  const names = h("textarea", { rows: 3, required: true, spellcheck: "false" });
  const namesField = field(t("Sequences"), names, t("One name a line. A final * makes a prefix, so * alone is every sequence."));
  const [expires, quota] = [textInput({ placeholder: "90d" }), textInput({ placeholder: "5000000/1h" })];
  const limits = h("div", { class: "row" }, field(t("Expires after"), expires, t("Leave it empty for never.")), field(t("Quota"), quota, t("IDs in a time, on each node.")));

  async function create() {
    const sequences = [...new Set(names.value.split("\n").map((line) => line.trim()).filter(Boolean))];
    if (!(await areMeant(sequences.filter((name) => !name.endsWith("*"))))) return;
    const given = { expires: expires.value.trim() || undefined, quota: quota.value.trim() || undefined };
    const made = await createToken({ name: name.value.trim(), role: /** @type {Role} */ (role.value), sequences, ...given });
    name.value = "";
    created(made);
  }
  return form(create, field(t("Name"), name), field(t("It may"), role), namesField, limits, h("div", {}, submit(t("Create token"))));
}

/** @param {Token} token */
function rights({ role, sequences, quota }) {
  const covered = sequences.map((name) => badge(name === "*" ? t("every sequence") : name));
  return h("span", { class: "badges" }, badge(role, role === "admin" ? "warn" : "good"), covered, quota && badge(quota));
}

/** @param {Token} token */
function times({ created, expires, last_used }) {
  const hasExpired = expires !== undefined && Date.parse(expires) <= Date.now();
  return [
    h("div", {}, last_used ? t("Last used {time}", { time: instant(last_used) }) : t("Never used")),
    h("div", {}, muted(t("Created {time}", { time: instant(created) }))),
    expires && h("div", {}, hasExpired ? badge(t("expired"), "bad") : muted(t("Expires {time}", { time: instant(expires) }))),
  ];
}

/** @param {AbortSignal} signal */
function manager(signal) {
  const list = h("div", { class: "tokens" }, loading());
  const outcome = h("div", { tabindex: -1 });
  const secrets = h("div", { class: "stack body", "aria-live": "polite" });
  const creation = creationForm((made) => {
    secrets.append(secretNotice(made));
    void refresh();
  });
  creation.addEventListener("input", () => fill(outcome));

  /** @param {string} name */
  async function revoke(name) {
    await revokeToken(name);
    for (const secret of secrets.querySelectorAll("[data-token]")) if (secret.getAttribute("data-token") === name) secret.remove();
    return notice(t("Revoked {name}.", { name }));
  }

  /** @param {Token} token */
  function revokeButton({ name }) {
    const button = h("button", { type: "button", "aria-label": t("Revoke {name}", { name }) }, t("Revoke…"));
    button.addEventListener("click", async () => {
      const consequence = say("Callers who use {name} will be refused by every node. Its secret cannot be brought back.", { name: named(name) });
      if (!(await confirmChange(t("Revoke this token?"), t("Revoke"), consequence))) return;
      fill(outcome, await revoke(name).catch(failure));
      // The button that had the focus is about to go.
      outcome.focus();
      await refresh();
    });
    return button;
  }

  /** @param {{ tokens: Token[] }} answer */
  function tokenTable({ tokens }) {
    if (!tokens.length) return empty(t("No tokens yet"), t("The node's own admin token is not listed."));
    const rows = tokens.map((token) => [named(token.name), rights(token), times(token), revokeButton(token)]);
    return table(t("Tokens"), [t("Name"), t("Covers"), t("Use"), t("Action")], rows, "wraps");
  }

  let latest = 0;
  async function refresh() {
    const turn = ++latest;
    const content = await listTokens().then(tokenTable, failure);
    if (turn === latest) fill(list, content);
  }
  onMended(() => session()?.admin && refresh(), signal);
  void refresh();
  return h("div", { class: "columns" }, card(t("In force"), "", outcome, list), card(t("New token"), "", creation, secrets));
}

/** @type {Page} */
export function tokensPage(_, signal) {
  const body = h("div");
  const draw = () => fill(body, session()?.admin ? manager(signal) : gate(t("Only an admin can see tokens"), "admin"));
  onSession(draw, signal);
  draw();
  const lead = t("A token has a role on some sequences, on every node.");
  return { title: t("Tokens"), content: [title(t("Tokens"), lead), body] };
}
