// The requests for one sequence, and the checks that span its replies.

import { setTimeout as sleep } from "node:timers/promises";

import { FahaoError, Outage } from "./errors.js";
import { type Entry, type Range, type Reply, type Terms, UNKNOWN } from "./reply.js";
import type { Query, Request, Servers } from "./servers.js";
import type { Lease } from "./stock.js";

const REMEMBERED_RANGES = 1024;
/** A call to a ledger is repeated for so many times the timeout, and at most for `LONGEST_RETRY_MS`. */
const TIMEOUTS_TO_RETRY = 5;
const LONGEST_RETRY_MS = 15_000;

export class Source {
  #recent: Range[] = [];
  #store: string | undefined;

  constructor(
    readonly name: string,
    readonly servers: Servers,
  ) {}

  /** Up to `count` IDs to hold, or only new terms. One call at a time may be under way. */
  async refill(known: Terms, count: number, orHeld: boolean): Promise<Lease> {
    const shard = known.shardBits > 0 ? 0n : undefined;
    try {
      if (known.delivery === "batch") return { terms: known, runs: [await this.ids(count, { shard })] };
      const { terms, runs } = await this.#lease(count, shard, orHeld);
      if (shard === undefined && terms.shardBits > 0)
        return { terms: { ...UNKNOWN, shardBits: terms.shardBits }, runs };
      return { terms: { ...terms, shardBits: known.shardBits }, runs };
    } catch (error) {
      // A request is all or nothing, so the last IDs of a sequence or a quota come only in smaller ones.
      const isExhausted = error instanceof FahaoError && error.code === "exhausted";
      const smaller = isExhausted ? count >> 1 : error instanceof Outage ? error.fits : 0;
      if (smaller > 0 && smaller < count) return this.refill(known, smaller, orHeld);
      throw error;
    }
  }

  ids(count: number, query: Query): Promise<string[]> {
    return this.servers.post(this.#path("ids"), { count, ...query }, (reply) => {
      const ids = reply.ids(count);
      this.#keepToOneStore(reply.store);
      return ids;
    });
  }

  /** Asks a ledger, with a path that follows the entry's. That is safe to repeat during an outage. */
  async entry(ref: string, asked: Request): Promise<Entry> {
    // A proxy would take a segment of dots for a step in the path.
    const path = `${this.#path("ledgers")}/entries/${encodeURIComponent(ref).replaceAll(".", "%2E")}`;
    const read = (reply: Reply) => {
      const entry = reply.entry(ref);
      this.#keepToOneStore(reply.store);
      return entry;
    };
    const end = performance.now() + Math.min(TIMEOUTS_TO_RETRY * this.servers.timeoutMs, LONGEST_RETRY_MS);
    for (let pauseMs = 50; ; pauseMs = Math.min(2 * pauseMs, 1000)) {
      try {
        return await this.servers.send({ ...asked, path: path + asked.path }, read);
      } catch (error) {
        if (!(error instanceof FahaoError && error.retryable) || performance.now() >= end) throw error;
      }
      await sleep((pauseMs * (1 + Math.random())) / 2);
    }
  }

  #lease(count: number, shard: bigint | undefined, orHeld: boolean): Promise<Lease> {
    return this.servers.post(this.#path("leases"), { count, shard, or_held: orHeld }, (reply) => {
      const lease = reply.lease(count);
      if (lease.runs.length > 0) {
        // First, so that a bad lease does not settle which store is the right one.
        refuseOverlaps(lease.runs);
        this.#keepToOneStore(reply.store);
        const all = [...this.#recent, ...lease.runs];
        refuseOverlaps(all);
        this.#recent = all.slice(-REMEMBERED_RANGES);
      }
      return lease;
    });
  }

  #path(route: string): string {
    return `/v1/${route}/${encodeURIComponent(this.name)}`;
  }

  #keepToOneStore(store: string): void {
    this.#store ??= store;
    if (store === this.#store) return;
    throw new Error(
      `its store is '${store}', and earlier IDs came from '${this.#store}'; ` +
        "servers that do not share a store repeat each other's IDs, so give them all the same one",
    );
  }
}

/** A high-water mark would not do: stripes interleave, and servers' ranges come in no order. */
function refuseOverlaps(ranges: Range[]): void {
  let unfinished: Range[] = [];
  for (const high of [...ranges].sort((a, b) => (a.first < b.first ? -1 : 1))) {
    unfinished = unfinished.filter((low) => low.last >= high.first);
    const low = unfinished.find((low) => (high.first - low.first) % gcd(low.stride, high.stride) === 0n);
    if (low) throw new Error(`the ranges ${low.first}..${low.last} and ${high.first}..${high.last} overlap`);
    unfinished.push(high);
  }
}

function gcd(a: bigint, b: bigint): bigint {
  return b === 0n ? a : gcd(b, a % b);
}
