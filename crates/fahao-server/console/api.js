// The public API, which is all that the console uses.

/** @import * as Api from "./types.js" */
import { t } from "./language.js";
import { session, setSession } from "./session.js";

/** Above the node's default wait for a store, so that its own explanation arrives first. */
const TIMEOUT_MS = 15_000;

export class ApiError extends Error {
  /**
   * @param {string} code The API's, or `unreachable`.
   * @param {string} detail
   */
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof ApiError ? error.code : undefined);

/** @typedef {{ body?: object, query?: Record<string, string | undefined>, token?: string, accept?: string }} Request */

/**
 * @param {string} method
 * @param {string} path
 * @param {Request} request
 */
async function send(method, path, { body, query = {}, token = session()?.token, accept = "application/json" }) {
  const headers = new Headers({ Accept: accept });
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (body) headers.set("Content-Type", "application/json");
  const given = new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value === undefined ? [] : [[key, value]])));
  const init = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(`${path}?${given}`, { ...init, cache: "no-store" }).catch(() => undefined);
  const text = await response?.text().catch(() => undefined);
  const type = response?.headers.get("Content-Type") ?? "";
  if (response?.ok && text !== undefined && type.startsWith(accept)) return { text, next: response.headers.get("Fahao-Next") };
  const problem = text && type.includes("json") ? JSON.parse(text) : undefined;
  if (typeof problem?.code !== "string") {
    const what = response ? t("An answer with status {status} was not the node's.", { status: response.status }) : t("The node did not answer.");
    const mayHaveChanged = method !== "GET" && path !== "/v1/preview";
    throw new ApiError("unreachable", mayHaveChanged ? `${what} ${t("See whether the change was made before you repeat it.")}` : what);
  }
  if (problem.code === "unauthorized" && token && token === session()?.token) setSession(null);
  throw new ApiError(problem.code, problem.detail);
}

/** @type {<T>(method: string, path: string, request?: Request) => Promise<T>} */
const call = async (method, path, request = {}) => JSON.parse((await send(method, path, request)).text);

const segment = encodeURIComponent;
const sequence = (/** @type {string} */ name) => `/v1/sequences/${segment(name)}`;
const ledger = (/** @type {string} */ name) => `/v1/ledgers/${segment(name)}`;

/** @type {() => Promise<Api.NodeView>} */
export const getNode = () => call("GET", "/v1/node");

/** @type {() => Promise<Api.Fleet>} */
export const listNodes = () => call("GET", "/v1/nodes");

/** @type {() => Promise<{ recoveries: Api.Recovery[], closed: Api.ClosedStore[] }>} */
export const listRecoveries = () => call("GET", "/v1/recoveries");

/** @type {(store: string, body: { by?: Api.Big, dry_run?: boolean }) => Promise<Api.Reopening>} */
export const reopenStore = (store, body) => call("POST", `/v1/stores/${segment(store)}/reopen`, { body });

/** @type {() => Promise<Api.ClockAccepted>} */
export const acceptClock = () => call("POST", "/v1/clock/accept");

/** @type {(query: Record<string, string>) => Promise<Api.SequencePage>} */
export const listSequences = (query) => call("GET", "/v1/sequences", { query });

/** @type {(name: string) => Promise<Api.Sequence | undefined>} */
export const findSequence = async (name) => (await listSequences({ name })).sequences[0];

/** @type {(name: string) => Promise<Api.Sequence>} */
export const getSequence = (name) => call("GET", sequence(name));

/** @type {(name: string, definition: Api.Definition) => Promise<Api.Sequence>} */
export const createSequence = (name, body) => call("PUT", sequence(name), { body });

/** @type {(shown: Api.Sequence, patch: Api.Definition) => Promise<Api.Sequence>} */
export const changeSequence = ({ name, revision }, body) => call("PATCH", sequence(name), { body, query: { revision } });

/** @type {(name: string) => Promise<Api.Sequence>} */
export const retireSequence = (name) => call("DELETE", sequence(name));

/** @type {(method: string, name: string, step: "move" | "adopt" | "lift" | "redate", body?: object) => Promise<Api.Sequence>} */
export const act = (method, name, step, body) => call(method, `${sequence(name)}/${step}`, { body });

/** @type {(definition: Api.Definition) => Promise<Api.Preview>} */
export const preview = (body) => call("POST", "/v1/preview", { body });

/** @type {(name: string, how: Record<string, string | undefined>) => Promise<Api.Advanced>} */
export const advance = (name, body) => call("POST", `${sequence(name)}/advance`, { body });

/** @type {(name: string, key: string) => Promise<{ last: Api.Big, hash?: boolean, ttl_ms?: number }>} */
export const getKey = (name, key) => call("GET", `${sequence(name)}/keys/${segment(key)}`);

/** @type {(name: string, id: string, validate: boolean) => Promise<Api.Decoded>} */
export const decode = (name, id, validate) => call("GET", `/v1/decode/${segment(name)}/${segment(id)}`, { query: { validate: String(validate) } });

/** @type {(id: string) => Promise<Api.Decoded>} */
export const decodeUuid = (id) => call("GET", `/v1/decode/${segment(id)}`);

/** @type {(name: string, ref: string, key?: string) => Promise<Api.Entry>} */
export const findByReference = (name, ref, key) => call("GET", `${ledger(name)}/entries/${segment(ref)}`, { query: { key } });

/** @type {(name: string, id: string, key?: string) => Promise<Api.Entry | undefined>} */
export async function findByNumber(name, id, key) {
  /** @type {{ entries: Api.Entry[] }} */
  const { entries } = await call("GET", `${ledger(name)}/entries`, { query: { id: id.trim(), key } });
  return entries[0];
}

/** @type {(name: string, ref: string, key: string | undefined, reason: string) => Promise<Api.Entry>} */
export const voidEntry = (name, ref, key, reason) => call("POST", `${ledger(name)}/entries/${segment(ref)}/void`, { query: { key }, body: { reason } });

/** @type {(name: string, key?: string) => Promise<{ periods: Api.PeriodSummary[] }>} */
export const sumUp = (name, key) => call("GET", ledger(name), { query: { key, limit: "12" } });

/** @type {(name: string) => Promise<{ series: { key: string }[], next: string | null }>} */
export const listSeries = (name) => call("GET", `${ledger(name)}/series`);

/** @type {(name: string, period: string) => Promise<{ period: string }>} */
export const closePeriod = (name, period) => call("POST", `${ledger(name)}/close`, { body: { period } });

/** @type {(name: string, key?: string) => Promise<{ erased: number }>} */
export const eraseSeries = (name, key) => call("POST", `${ledger(name)}/erase`, { query: { key } });

/** @type {(name: string, id: string, key?: string) => Promise<Api.Sequence>} */
export const resumeLedger = (name, id, key) => call("POST", `${ledger(name)}/resume`, { body: { issued: [{ id, key }] } });

/**
 * A CSV file of any length, in parts.
 * @type {(name: string, key?: string, period?: string) => Promise<string[]>}
 */
export async function exportEntries(name, key, period) {
  const parts = [];
  /** @type {string | undefined} */
  let after;
  do {
    const { text, next } = await send("GET", `${ledger(name)}/entries`, { query: { key, period, after, limit: "1000" }, accept: "text/csv" });
    // Each page has the heading.
    parts.push(after ? text.slice(text.indexOf("\n") + 1) : text);
    after = next ?? undefined;
  } while (after);
  return parts;
}

/** @type {(sequence?: string, after?: string) => Promise<{ events: Api.AuditEvent[], next?: string }>} */
export const listEvents = (sequence, after) => call("GET", "/v1/audit", { query: { sequence, after } });

/** @type {(token: string) => Promise<Api.Token>} */
export const ownToken = (token) => call("GET", "/v1/token", { token });

/** @type {() => Promise<{ tokens: Api.Token[] }>} */
export const listTokens = () => call("GET", "/v1/tokens");

/** @type {(rights: Api.Rights) => Promise<Api.Token>} */
export const createToken = (body) => call("POST", "/v1/tokens", { body });

/** @type {(name: string) => Promise<Api.Token>} */
export const revokeToken = (name) => call("DELETE", `/v1/tokens/${segment(name)}`);
