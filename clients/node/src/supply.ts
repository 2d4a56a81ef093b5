// Keeps one sequence's stock filled. At most one refill is under way.

import { closed, FahaoError, messageOf } from "./errors.js";
import { canHold, isDated } from "./reply.js";
import type { Source } from "./source.js";
import { type Id, type Lease, type Sizing, Stock } from "./stock.js";

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

interface Waiter {
  count: number;
  shard: bigint | undefined;
  resolve: (ids: Id[] | undefined) => void;
  reject: (failure: FahaoError) => void;
}

export class Supply {
  readonly #stock: Stock;
  #waiters: Waiter[] = [];
  #isWanted = false;
  #isRefilling = false;
  #isRefillDropped = false;
  #isClosed = false;
  #alarm: NodeJS.Timeout | undefined;
  #failure: FahaoError | undefined;
  #pauseMs = 0;
  #retryAt = 0;

  constructor(
    readonly source: Source,
    sizing: Sizing,
  ) {
    this.#stock = new Stock(sizing);
  }

  /** One ID, if it is held. */
  tryOne(shard: bigint | undefined): Id | undefined {
    this.#dropOutdated();
    if (this.#stock.held === 0 || !canHold(this.#stock.terms, shard)) return undefined;
    const id = this.#stock.take();
    this.#wantMoreIfLow();
    return id;
  }

  /** Exactly `count` IDs, or undefined if a server must be asked for each call. */
  take(count: number, shard: bigint | undefined): Promise<Id[] | undefined> {
    return new Promise((resolve, reject) => {
      const waiter = { count, shard, resolve, reject };
      this.#dropOutdated();
      if (!this.#serve(waiter)) {
        // During the pause callers get the last failure, so that an outage ties up none of them.
        if (this.#failure && performance.now() < this.#retryAt) reject(this.#failure);
        else this.#waiters.push(waiter);
      }
      this.#wantMoreIfLow();
    });
  }

  /** Drops what is on its way too, and fetches nothing until the next call. Those who wait ask a server. */
  dropHeld(): void {
    this.#stock.dropStale(Infinity);
    [this.#isWanted, this.#isRefillDropped] = [false, true];
    for (const { resolve } of this.#waiters.splice(0)) resolve(undefined);
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#alarm);
    this.#failWaiters(closed());
  }

  /** A timer can run late, so only reading the clock keeps yesterday's date out of today's IDs. */
  #dropOutdated(): void {
    if (isDated(this.#stock.terms)) this.#stock.dropStale(performance.now());
  }

  #serve({ count, shard, resolve }: Waiter): boolean {
    if (!canHold(this.#stock.terms, shard)) resolve(undefined);
    else if (this.#stock.held >= count) resolve(Array.from({ length: count }, () => this.#stock.take()));
    else return false;
    return true;
  }

  #failWaiters(failure: FahaoError): void {
    for (const { reject } of this.#waiters.splice(0)) reject(failure);
  }

  #wantMoreIfLow(): void {
    if (this.#isWanted || (this.#waiters.length === 0 && !this.#stock.isLow())) return;
    this.#isWanted = true;
    this.#refillWhenDue();
  }

  #refillWhenDue(): void {
    clearTimeout(this.#alarm);
    const now = performance.now();
    const dueAt = Math.max(this.#retryAt, this.#isWanted ? now : this.#stock.renewAt());
    if (this.#isRefilling || this.#isClosed || dueAt === Infinity) return;
    if (dueAt <= now) void this.#refill(now);
    else this.#alarm = setTimeout(() => this.#refillWhenDue(), Math.min(dueAt - now, LONGEST_TIMER_MS)).unref();
  }

  async #refill(now: number): Promise<void> {
    const awaited = this.#waiters.reduce((sum, waiter) => sum + waiter.count, 0);
    const isShort = awaited > 0 || this.#stock.isShort();
    [this.#isRefilling, this.#isRefillDropped] = [true, false];
    try {
      this.#received(await this.source.refill(this.#stock.terms, this.#stock.nextSize(awaited, now), isShort));
    } catch (error) {
      this.#failed(error instanceof FahaoError ? error : new FahaoError("bad_request", messageOf(error)));
    } finally {
      this.#isRefilling = false;
      this.#refillWhenDue();
    }
  }

  #received(lease: Lease): void {
    if (this.#isRefillDropped) return;
    [this.#failure, this.#pauseMs] = [undefined, 0];
    this.#stock.add(lease, performance.now());
    this.#waiters = this.#waiters.filter((waiter) => !this.#serve(waiter));
    this.#isWanted = this.#waiters.length > 0;
  }

  #failed(failure: FahaoError): void {
    const isUnseen = !this.#failure && this.#waiters.length === 0 && !this.#isClosed;
    this.#failure = failure;
    this.#pauseMs = Math.min(2 * this.#pauseMs, LONGEST_PAUSE_MS) || FIRST_PAUSE_MS;
    this.#retryAt = performance.now() + (this.#pauseMs * (1 + Math.random())) / 2;
    this.#failWaiters(failure);
    // A refusal is tried again only for a caller, or a mistyped name would be polled for ever.
    this.#isWanted &&= failure.retryable && !isDated(this.#stock.terms);
    if (isUnseen) this.source.servers.warn(`cannot refill '${this.source.name}': ${failure.message}`);
  }
}
