// Asking for a token and finding out what it may do.

/** @import { Role } from "./types.js" */
import { codeOf, ownToken } from "./api.js";
import { ask, confirmStep } from "./dialog.js";
import { h } from "./dom.js";
import { field, form, submit, textInput } from "./forms.js";
import { t } from "./language.js";
import { hasRole, includes, setSession } from "./session.js";
import { empty } from "./widgets.js";

/** @param {Role} [needed] */
export function signIn(needed = "read") {
  return ask(t("Sign in"), (accept, cancel) => {
    const input = textInput({ type: "password", required: true, autofocus: true, pattern: "[ -~]+", title: t("ASCII characters only") });
    async function check() {
      const token = input.value.trim();
      const unknown = new Error(t("This token is unknown, expired or revoked."));
      const { role, admin } = await ownToken(token).catch((error) => Promise.reject(codeOf(error) === "unauthorized" ? unknown : error));
      if (!includes(role, needed)) throw new Error(t("This token has the role {role}, and this needs {needed}.", { role, needed }));
      if (!input.isConnected) return;
      setSession({ token, role, admin });
      accept();
    }
    const hint = t("One of your own, or the node's FAHAO_ADMIN_TOKEN, or the file admin-token in its data directory. It is forgotten when this tab closes.");
    return form(check, field(t("Token"), input, hint), h("div", { class: "actions" }, cancel, submit(t("Sign in"))));
  });
}

/**
 * What stands in for a page that needs a token.
 * @type {(heading: string, needed?: Role) => HTMLElement}
 */
export function gate(heading, needed) {
  const button = h("button", { type: "button", class: "primary" }, needed === "admin" ? t("Enter the admin token") : t("Enter a token"));
  button.addEventListener("click", () => signIn(needed));
  return h("div", { class: "card" }, empty(heading, button));
}

/**
 * Whether the operator has this role, after a chance to sign in with it.
 * @param {Role} role
 */
export const requireRole = async (role) => hasRole(role) || signIn(role);

/**
 * Whether one who has `role` wants a change, having seen its consequences.
 * @type {(role: Role) => typeof confirmStep}
 */
export const confirmAs =
  (role) =>
  async (...question) =>
    (await requireRole(role)) && confirmStep(...question);

export const confirmChange = confirmAs("admin");
