// What an application can ask, of servers or of memory, and the checks of its arguments.

import { FahaoError } from "./errors.js";
import type { Entry } from "./reply.js";
import { MAX_BATCH } from "./stock.js";

const MAX_BYTES = { key: 512, reference: 512, reason: 1024 };
const DAY_MS = 86_400_000;

export interface DrawOptions {
  /** What to count for, of 1 to 512 bytes, in a keyed sequence. Each such draw is a request. */
  key?: string | undefined;
  /** What to put in the lowest bits of the IDs, for a sequence with `shard_bits`. */
  shard?: number | bigint | undefined;
}

export interface LedgerOptions {
  /** The series, in a ledger with `keyed`. */
  key?: string | undefined;
}

export interface AssignOptions extends LedgerOptions {
  /** The day that a new entry is for: `"2026-12-31"`, or a `Date` at midnight, local or in UTC. Default: today. */
  date?: string | Date | undefined;
  /** What to print where the format has `{label}`. */
  label?: string | undefined;
}

/** Code that takes this, and not a `Client`, can be tested with the `InMemoryClient` of `fahao/testing`. */
export interface FahaoIds {
  /** The next ID as a number. */
  nextId(name: string, options?: DrawOptions): Promise<bigint>;
  /** From 1 to 100,000 IDs, not always consecutive. It gives all of them or none. */
  nextIds(name: string, count: number, options?: DrawOptions): Promise<bigint[]>;
  /** The next ID of any kind as the server prints it, with its format and padding. */
  nextString(name: string, options?: DrawOptions): Promise<string>;
  /** The entry of `ref`, which gets the ledger's next number if it has none. Asking again is safe. */
  assign(ledger: string, ref: string, options?: AssignOptions): Promise<Entry>;
  /** The entry of `ref`, if it has one. */
  find(ledger: string, ref: string, options?: LedgerOptions): Promise<Entry | undefined>;
  /** Makes the entry of `ref` void. This needs a token with the role `write`. */
  void(ledger: string, ref: string, reason: string, options?: LedgerOptions): Promise<Entry>;
  /**
   * Drops the IDs held, which leaves a gap, and holds none until the next call.
   * Call it before a snapshot of the process is taken, or every clone issues the same IDs.
   */
  dropHeld(): void;
  /** Stops the background work and drops the IDs held, which leaves a gap. */
  close(): void;
}

export function checkedCount(count: number): number {
  if (Number.isInteger(count) && count >= 1 && count <= MAX_BATCH) return count;
  throw new FahaoError(
    "bad_request",
    `count must be from 1 to ${MAX_BATCH}, not ${count}; for more, ask several times`,
  );
}

export function checkedText(what: keyof typeof MAX_BYTES, given: string): string {
  const text = String(given);
  const bytes = Buffer.byteLength(text);
  if (bytes >= 1 && bytes <= MAX_BYTES[what]) return text;
  throw new FahaoError("bad_request", `a ${what} has 1 to ${MAX_BYTES[what]} bytes, and this one has ${bytes}`);
}

/** Any other moment is on one day here and on another elsewhere, and a guess could put an invoice in the wrong year. */
export function dayOf(date: string | Date | undefined): string | undefined {
  if (!(date instanceof Date)) return date;
  const midnight = [date.getTime(), localTime(date)].find((time) => time % DAY_MS === 0);
  if (midnight !== undefined) return new Date(midnight).toISOString().slice(0, 10);
  throw new FahaoError("bad_request", `${String(date)} is not a midnight; give the day as text, as in "2026-12-31"`);
}

/** The moment at which a clock in UTC shows what the local one does at `date`. */
export function localTime(date: Date): number {
  return date.getTime() - date.getTimezoneOffset() * 60_000;
}
