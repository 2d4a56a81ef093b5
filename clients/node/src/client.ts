import {
  type AssignOptions,
  checkedCount,
  checkedText,
  dayOf,
  type DrawOptions,
  type FahaoIds,
  type LedgerOptions,
} from "./calls.js";
import { closed, FahaoError } from "./errors.js";
import { digits, type Entry } from "./reply.js";
import { type Request, Servers } from "./servers.js";
import { Source } from "./source.js";
import { type Id, MAX_LEASE, type Sizing } from "./stock.js";
import { LONGEST_TIMER_MS, Supply } from "./supply.js";

export interface ClientOptions {
  /** Base URLs of servers that share a store, as a list or separated by commas. */
  servers: readonly string[] | string;
  /** The bearer token, for sequences that need one. */
  token?: string | undefined;
  /** For HTTPS, in PEM: the authorities to trust in place of Node's, and a client certificate. */
  tls?: { ca?: string; cert?: string; key?: string } | undefined;
  /** How long one server may take before the next is tried. Default: 2 seconds. */
  timeoutMs?: number | undefined;
  /** The fewest IDs to lease at once. Default: 1000. */
  step?: number | undefined;
  /** How long a lease should last at the rate seen. Default: 10 minutes. */
  runwayMs?: number | undefined;
  /** Is told of failures that no caller sees. Default: `process.emitWarning`. */
  onWarning?: ((message: string) => void) | undefined;
}

/**
 * Issues IDs from ranges that it leases ahead of need. Make one for the whole application.
 *
 * A call that can issue nothing rejects with a `FahaoError`. Only a call that waits keeps the process alive.
 */
export class Client implements FahaoIds {
  readonly #servers: Servers;
  readonly #sizing: Sizing;
  readonly #supplies = new Map<string, Supply>();
  #isClosed = false;

  /** No server is contacted until the first ID is asked for. */
  constructor(options: ClientOptions) {
    this.#servers = new Servers(options, within("timeoutMs", options.timeoutMs ?? 2000, LONGEST_TIMER_MS));
    this.#sizing = {
      step: within("step", options.step ?? 1000, MAX_LEASE),
      runwayMs: within("runwayMs", options.runwayMs ?? 600_000, LONGEST_TIMER_MS),
    };
  }

  async nextId(name: string, options?: DrawOptions): Promise<bigint> {
    return numeric(this.#tryOne(name, options) ?? ((await this.#draw(name, 1, options, true))[0] as Id));
  }

  async nextIds(name: string, count: number, options?: DrawOptions): Promise<bigint[]> {
    return (await this.#draw(name, checkedCount(count), options, true)).map(numeric);
  }

  async nextString(name: string, options?: DrawOptions): Promise<string> {
    return String(this.#tryOne(name, options) ?? (await this.#draw(name, 1, options))[0]);
  }

  async assign(ledger: string, ref: string, options?: AssignOptions): Promise<Entry> {
    const query = { key: options?.key, date: dayOf(options?.date), label: options?.label };
    return this.#entry(ledger, ref, { method: "PUT", path: "", query });
  }

  async find(ledger: string, ref: string, options?: LedgerOptions): Promise<Entry | undefined> {
    try {
      return await this.#entry(ledger, ref, { method: "GET", path: "", query: { key: options?.key } });
    } catch (error) {
      if (error instanceof FahaoError && error.code === "unknown_key") return undefined;
      throw error;
    }
  }

  async void(ledger: string, ref: string, reason: string, options?: LedgerOptions): Promise<Entry> {
    const body = JSON.stringify({ reason });
    return this.#entry(ledger, ref, { method: "POST", path: "/void", query: { key: options?.key }, body });
  }

  dropHeld(): void {
    for (const supply of this.#supplies.values()) supply.dropHeld();
    // Clones that shared a connection could read the same reply.
    this.#servers.closeIdle();
  }

  close(): void {
    this.#isClosed = true;
    for (const supply of this.#supplies.values()) supply.close();
    this.#supplies.clear();
    this.#servers.close();
  }

  #tryOne(name: string, options: DrawOptions | undefined): Id | undefined {
    if (options?.key !== undefined) return undefined;
    const shard = shardOf(options);
    const held = this.#supplies.get(name)?.tryOne(shard);
    return held === undefined ? undefined : inShard(held, shard);
  }

  /** With `numeric`, a server refuses before a number is used up, if the IDs are text. */
  async #draw(name: string, count: number, options: DrawOptions | undefined, numeric?: true): Promise<Id[]> {
    const [supply, shard] = [this.#supply(name), shardOf(options)];
    return keepingAlive(async () => {
      const held = options?.key === undefined ? await supply.take(count, shard) : undefined;
      return held?.map((id) => inShard(id, shard)) ?? supply.source.ids(count, { key: options?.key, shard, numeric });
    });
  }

  #entry(ledger: string, ref: string, asked: Request): Promise<Entry> {
    return keepingAlive(() => this.#supply(ledger).source.entry(checkedText("reference", ref), asked));
  }

  #supply(name: string): Supply {
    if (this.#isClosed) throw closed();
    const supply = this.#supplies.get(name) ?? new Supply(new Source(name, this.#servers), this.#sizing);
    this.#supplies.set(name, supply);
    return supply;
  }
}

/** Keeps the process alive while a caller waits, as no socket of this client does. */
async function keepingAlive<T>(work: () => Promise<T>): Promise<T> {
  const timer = setTimeout(() => undefined, LONGEST_TIMER_MS);
  try {
    return await work();
  } finally {
    clearTimeout(timer);
  }
}

function within(setting: string, value: number, most: number): number {
  if (Number.isInteger(value) && value >= 1 && value <= most) return value;
  throw new RangeError(`${setting} is ${value}; use an integer from 1 to ${most}`);
}

function shardOf(options: DrawOptions | undefined): bigint | undefined {
  return options?.shard === undefined ? undefined : BigInt(options.shard);
}

function inShard(held: Id, shard: bigint | undefined): Id {
  return shard ? numeric(held) | shard : held;
}

function numeric(id: Id): bigint {
  const value = typeof id === "bigint" ? id : digits(id);
  if (value !== undefined) return value;
  throw new FahaoError("bad_request", `the ID '${id}' is not a number of 63 bits; call nextString for this sequence`);
}
