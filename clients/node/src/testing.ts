import {
  type AssignOptions,
  checkedCount,
  checkedText,
  dayOf,
  type DrawOptions,
  type FahaoIds,
  type LedgerOptions,
  localTime,
} from "./calls.js";
import { closed, FahaoError } from "./errors.js";
import type { Entry } from "./reply.js";

export interface InMemoryOptions {
  /** The bits of each sharded sequence. */
  shardBits?: Record<string, number> | undefined;
}

interface Series {
  count: bigint;
  entries: Map<string, Entry>;
}

/**
 * IDs for tests, with no server. Each name, and each key of a name, counts from 1, so two of these repeat each
 * other's IDs. It knows no formats or periods: an ID is its number, after the label if there is one.
 */
export class InMemoryClient implements FahaoIds {
  readonly #shardBits: Map<string, number>;
  readonly #series = new Map<string, Series>();
  #isClosed = false;

  constructor(options?: InMemoryOptions) {
    this.#shardBits = new Map(Object.entries(options?.shardBits ?? {}));
  }

  async nextId(name: string, options?: DrawOptions): Promise<bigint> {
    return (await this.nextIds(name, 1, options))[0] as bigint;
  }

  async nextIds(name: string, count: number, options?: DrawOptions): Promise<bigint[]> {
    const series = await this.#seriesOf(name, options);
    const [bits, shard] = [BigInt(this.#shardBits.get(name) ?? 0), BigInt(options?.shard ?? 0)];
    if ((options?.shard === undefined) !== (bits === 0n) || shard >> bits !== 0n) {
      throw new FahaoError("bad_request", `the shard is ${options?.shard}, and shardBits gives '${name}' ${bits} bits`);
    }
    return Array.from({ length: checkedCount(count) }, () => (++series.count << bits) | shard);
  }

  async nextString(name: string, options?: DrawOptions): Promise<string> {
    return String(await this.nextId(name, options));
  }

  async assign(ledger: string, reference: string, options?: AssignOptions): Promise<Entry> {
    const [series, ref] = [await this.#seriesOf(ledger, options), checkedText("reference", reference)];
    const entry = series.entries.get(ref) ?? newEntry(ref, series, options);
    series.entries.set(ref, entry);
    return { ...entry };
  }

  async find(ledger: string, ref: string, options?: LedgerOptions): Promise<Entry | undefined> {
    const entry = (await this.#seriesOf(ledger, options)).entries.get(checkedText("reference", ref));
    return entry && { ...entry };
  }

  async void(ledger: string, ref: string, reason: string, options?: LedgerOptions): Promise<Entry> {
    checkedText("reason", reason.trim() && reason);
    const entry = (await this.#seriesOf(ledger, options)).entries.get(checkedText("reference", ref));
    if (!entry) throw new FahaoError("unknown_key", `'${ref}' has no entry`);
    entry.state = "void";
    entry.reason ??= reason;
    return { ...entry };
  }

  dropHeld(): void {
    // Nothing is held.
  }

  close(): void {
    this.#isClosed = true;
  }

  #seriesOf(name: string, options: LedgerOptions | undefined): Promise<Series> {
    if (this.#isClosed) throw closed();
    const place = JSON.stringify([name, options?.key === undefined ? "" : checkedText("key", options.key)]);
    const series = this.#series.get(place) ?? { count: 0n, entries: new Map<string, Entry>() };
    this.#series.set(place, series);
    return Promise.resolve(series);
  }
}

function newEntry(ref: string, series: Series, options: AssignOptions | undefined): Entry {
  const time = new Date();
  const today = new Date(localTime(time)).toISOString().slice(0, 10);
  const date = dayOf(options?.date) ?? today;
  if (new Date(date).toJSON() !== `${date}T00:00:00.000Z` || date > today) {
    throw new FahaoError("bad_request", `'${date}' is not a day such as ${today}, or is in the future`);
  }
  const number = ++series.count;
  const id = `${options?.label ?? ""}${number}`;
  return { ref, id, number, state: "issued", time, date, period: undefined, reason: undefined };
}
