export type { AssignOptions, DrawOptions, FahaoIds, LedgerOptions } from "./calls.js";
export { Client, type ClientOptions } from "./client.js";
export { FahaoError } from "./errors.js";
export type { Entry } from "./reply.js";
