// Reads a server's answer. Nothing in it is used before all of it has been checked.
// A refusal is a FahaoError. Any other error counts as a failure of that server.

import { FahaoError, Outage } from "./errors.js";

const LARGEST_ID = 2n ** 63n - 1n;
/** A tiny `fresh_ms` would turn an idle client into a busy loop. */
const LEAST_FRESH_MS = 50;

/** Evenly spaced numbers. */
export interface Range {
  first: bigint;
  last: bigint;
  stride: bigint;
  size: number;
}

/** How a sequence's IDs reach a client. */
export interface Terms {
  delivery: "unknown" | "ranges" | "batch" | "direct";
  /** For how long the time in an ID is close enough to the truth. */
  freshMs: number;
  /** If above 0, the IDs of shard 0 are held, and a caller's shard goes in so many bits. */
  shardBits: number;
}

/** One number of a ledger. */
export interface Entry {
  /** The caller's reference. */
  ref: string;
  /** The number as the ledger's format prints it. */
  id: string;
  /** The number within its period. */
  number: bigint;
  /** `issued`, or `void` if the number must not be used. */
  state: string;
  /** When it was assigned. */
  time: Date;
  /** The day that it is for, as in `2026-12-31`. An imported entry may have none. */
  date?: string | undefined;
  /** Its period, if the ledger has `reset`. */
  period: string | undefined;
  /** Why it is void. */
  reason: string | undefined;
}

export const UNKNOWN: Terms = { delivery: "unknown", freshMs: Infinity, shardBits: 0 };

export function isDated(terms: Terms): boolean {
  return terms.delivery === "batch" && terms.freshMs < Infinity;
}

/** Whether held IDs serve this caller. The server answers any other, or says what is wrong. */
export function canHold(terms: Terms, shard: bigint | undefined): boolean {
  if (terms.delivery === "direct") return false;
  if (shard === undefined) return terms.shardBits === 0;
  return terms.delivery === "unknown" || (terms.shardBits > 0 && shard >> BigInt(terms.shardBits) === 0n);
}

/** The value of an ID that is all digits and fits 63 bits. */
export function digits(text: unknown): bigint | undefined {
  return typeof text === "string" && /^\d+$/.test(text) && BigInt(text) <= LARGEST_ID ? BigInt(text) : undefined;
}

export class Reply {
  /** Empty for UUIDs. */
  readonly store: string;
  readonly #status: number;
  readonly #body: Record<string, unknown>;

  constructor(status: number, storeHeader: unknown, content: string) {
    this.#status = status;
    try {
      this.#body = members(JSON.parse(content));
    } catch (cause) {
      throw new Error(`HTTP ${status} with a body that is not JSON`, { cause });
    }
    const store = this.#body.store ?? storeHeader ?? "";
    if (typeof store !== "string") throw new Error("'store' is not a text");
    this.store = store;
  }

  /** Up to `count` IDs as ranges, or none and the way to ask for them. */
  lease(count: number): { terms: Terms; runs: Range[] } {
    const { delivery, fresh_ms, shard_bits, ranges } = this.#body;
    const freshMs = fresh_ms === undefined ? Infinity : integer(fresh_ms, "fresh_ms");
    if (this.#status === 400 && (delivery === "batch" || delivery === "direct")) {
      return { terms: { delivery, freshMs, shardBits: integer(shard_bits ?? 0, "shard_bits") }, runs: [] };
    }
    this.#requireSuccess();
    const runs = list(ranges).map(range);
    const size = runs.reduce((sum, run) => sum + run.size, 0);
    if (size < 1 || size > count) throw new Error(`a lease of ${size} IDs where ${count} were asked for`);
    return { terms: { delivery: "ranges", freshMs: Math.max(freshMs, LEAST_FRESH_MS), shardBits: 0 }, runs };
  }

  /** Exactly `count` distinct IDs. */
  ids(count: number): string[] {
    this.#requireSuccess();
    const written = list(this.#body.ids);
    const ids = new Set(written.filter((id) => typeof id === "string").filter((id) => id !== ""));
    if (written.length !== count || ids.size !== count)
      throw new Error(`the reply does not hold ${count} distinct IDs`);
    return [...ids];
  }

  /** The entry of `ref`. */
  entry(ref: string): Entry {
    this.#requireSuccess();
    const text = (name: string) => (typeof this.#body[name] === "string" ? this.#body[name] : undefined);
    const [id, number, state, time] = [
      text("id"),
      digits(this.#body.number),
      text("state"),
      new Date(text("time") ?? ""),
    ];
    if (text("ref") !== ref || !id || number === undefined || !state || Number.isNaN(time.getTime()))
      throw new Error(`the reply is no entry of the reference '${ref}'`);
    return { ref, id, number, state, time, date: text("date"), period: text("period"), reason: text("reason") };
  }

  #requireSuccess(): void {
    if (this.#status === 200 || this.#status === 201) return;
    const { code, detail, fits } = this.#body;
    if (this.#status < 400 || typeof code !== "string")
      throw new Error(`HTTP ${this.#status} is not one of fahao's answers`);
    const why = typeof detail === "string" ? detail : "";
    throw this.#status >= 500 ? new Outage(code, why, integer(fits ?? 0, "fits")) : new FahaoError(code, why);
  }
}

function range(written: unknown): Range {
  const ends = members(written);
  const [first, last, stride] = [digits(ends.first), digits(ends.last), BigInt(integer(ends.stride, "stride"))];
  if (first === undefined || last === undefined)
    throw new Error("an end of a range is not an integer from 0 to 2^63-1");
  if (stride === 0n || last < first || (last - first) % stride !== 0n) {
    throw new Error(`steps of ${stride} do not lead from ${first} to ${last}`);
  }
  return { first, last, stride, size: Number((last - first) / stride) + 1 };
}

function integer(value: unknown, name: string): number {
  if (typeof value === "number" && Number.isSafeInteger(value) && value >= 0) return value;
  throw new Error(`'${name}' is ${JSON.stringify(value)}, not an integer from 0 to 2^53-1`);
}

function members(value: unknown): Record<string, unknown> {
  return typeof value === "object" ? { ...value } : {};
}

function list(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
