// The operator's token. It lives in sessionStorage, so it outlasts a reload and ends with the tab.

/** @import { Role } from "./types.js" */
/** @typedef {{ token: string, role: Role, admin: boolean }} Session `admin` is for one who may do everything. */

const KEY = "fahao.session";
const changes = new EventTarget();

/** @type {Session | null} */
let current = null;
try {
  current = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
} catch {
  // A browser may forbid storage; the token then lasts until the next reload.
}

export const session = () => current;

const ROLES = ["read", "draw", "write", "admin"];

/** @type {(role: Role, needed: Role) => boolean} */
export const includes = (role, needed) => ROLES.indexOf(role) >= ROLES.indexOf(needed);

/** @param {Role} needed */
export const hasRole = (needed) => current !== null && includes(current.role, needed);

/** @param {Session | null} next */
export function setSession(next) {
  current = next;
  try {
    if (next) sessionStorage.setItem(KEY, JSON.stringify(next));
    else sessionStorage.removeItem(KEY);
  } catch {
    // As above.
  }
  changes.dispatchEvent(new Event("change"));
}

/**
 * @param {() => void} listener
 * @param {AbortSignal} [signal]
 */
export function onSession(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}
