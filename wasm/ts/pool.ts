// Sleeps and wakes for the core's pool: see core/src/concurrency.

import { PoolAnswer, type RawPool } from "#bindings";
import { isolatesRequests } from "#runtime";
import { inCamelCase, numbers, ok, putKey, takeText } from "./exchange.js";
import { Alarm, SteadyClock } from "./sleep.js";
import { OUTCOMES, OverloadedError, type Watch } from "./slot.js";
import { TimeSource } from "./time-source.js";
import type { Key } from "./types.js";
import { keepVigil, sweep } from "./vigil.js";

/** In a Worker one request cannot wake another, so a waiter looks for its answer this often. */
const POLL_MS = 4;

/** In place of a timeout, for a caller that does not wait. */
export const NO_WAIT = -1;

type Time = number | bigint | undefined;

/**
 * Only a slot's holder refers to it, so it is collected with that. To register an object for finalizing
 * takes longer than all the rest of a call, so one token serves slot after slot.
 */
export interface Token {
  grant: Grant;
}

interface Grant {
  /** 0 once it is released. */
  slot: number;
  endVigil: (() => void) | undefined;
}

export class Pool {
  /** Older Workers have none. */
  readonly #dropped =
    typeof FinalizationRegistry === "function"
      ? new FinalizationRegistry((grant: Grant) => this.#drop(grant))
      : undefined;
  readonly #spareTokens: Token[] = [];
  readonly #raw: RawPool;
  readonly #isTimed: boolean;
  readonly #timeSource: TimeSource;
  readonly #clock = new SteadyClock();
  readonly #alarms = new Map<number, Alarm>();
  #isSupplied = false;

  constructor(raw: RawPool, clock: (() => bigint) | undefined) {
    this.#raw = raw;
    this.#isTimed = raw.needs_time();
    this.#timeSource = new TimeSource(clock, 0);
  }

  /** The limit, the slots in flight and the waiters. */
  status(): Float64Array {
    if (isolatesRequests) sweep();
    this.#raw.status();
    return numbers();
  }

  /** A slot, or a ticket with a minus sign, or 0 for a refusal, which is then in the numbers. */
  enter(key: Key, priority: number, timeoutMs: number, supplied?: Time): number {
    if (isolatesRequests) sweep();
    const now = this.#putNow(supplied, timeoutMs > 0 && timeoutMs < Infinity);
    const answer = ok(this.#raw.enter(putKey(key), priority, timeoutMs, now));
    if (answer === PoolAnswer.Refused) return 0;
    const number = numbers()[0];
    if (answer === PoolAnswer.Granted) return number;
    this.#wake();
    return -number;
  }

  /** Gives `then` the slot, or 0 for a refusal, which is then in the numbers. */
  async wait<T>(
    ticket: number,
    timeoutMs: number,
    until: AbortSignal | Watch | undefined,
    then: (slot: number) => T,
  ): Promise<T> {
    const signal = typeof until === "function" ? undefined : until;
    const alarm = new Alarm(this.#clock, signal);
    const deadline = this.#clock.now() + timeoutMs;
    let isWanted = true;
    const giveUp = () => {
      isWanted = false;
      if (isolatesRequests) this.#leave(ticket);
      else alarm.wake();
    };
    const endVigil = isolatesRequests ? keepVigil(giveUp) : void this.#alarms.set(ticket, alarm);
    if (typeof until === "function") until(giveUp);
    try {
      while (isWanted && !signal?.aborted) {
        const answer = this.#raw.answer(ticket);
        if (answer !== PoolAnswer.Waiting) return then(answer === PoolAnswer.Granted ? numbers()[0] : 0);
        if (this.#clock.now() >= deadline) break;
        await alarm.sleepUntil(isolatesRequests ? Math.min(deadline, this.#clock.now() + POLL_MS) : deadline);
        if (isolatesRequests) sweep();
      }
      this.#leave(ticket);
      if (signal?.aborted) throw signal.reason;
      return then(0);
    } finally {
      this.#alarms.delete(ticket);
      endVigil?.();
    }
  }

  /** The refusal that has just been made. */
  refusal(): OverloadedError {
    const [isKeyLimit, isTimeout] = numbers();
    ok(this.#raw.explain());
    return new OverloadedError(inCamelCase(takeText()), isKeyLimit === 1, isTimeout === 1);
  }

  /** The slot comes back if the token is collected first or, in a Worker, its request ends. */
  lend(slot: number): Token {
    let token = this.#spareTokens.pop();
    if (token === undefined) {
      token = { grant: { slot, endVigil: undefined } };
      this.#dropped?.register(token, token.grant);
    }
    const { grant } = token;
    grant.slot = slot;
    if (isolatesRequests) grant.endVigil = this.#keepVigil(grant);
    return token;
  }

  /** The caller must let go of the token. */
  release(token: Token | undefined, outcome: number, supplied: Time): boolean {
    const now = this.#putEnd(supplied);
    if (!token?.grant.slot) return false;
    this.#free(token.grant, outcome, now);
    this.#spareTokens.push(token);
    return true;
  }

  #keepVigil(grant: Grant): () => void {
    return keepVigil(() => this.#drop(grant));
  }

  #free(grant: Grant, outcome: number, now: number): void {
    this.#raw.release(grant.slot, outcome, now);
    grant.slot = 0;
    grant.endVigil?.();
    this.#wake();
  }

  #drop(grant: Grant): void {
    if (grant.slot > 0) this.#free(grant, OUTCOMES.indexOf("ignored"), this.#putEnd());
  }

  /** With no time supplied to a pool that runs on such, it is the latest. */
  #putEnd(supplied?: Time): number {
    return supplied === undefined && this.#isSupplied ? 0 : this.#putNow(supplied, false);
  }

  /** A fixed limit needs only its clock's time, for the deadlines of those who wait. */
  #putNow(supplied: Time, hasDeadline: boolean): number {
    if (!this.#isTimed)
      return hasDeadline || this.#alarms.size > 0 || isolatesRequests
        ? this.#timeSource.put(undefined, true)
        : 0;
    const now = this.#timeSource.put(supplied, true);
    this.#isSupplied = supplied !== undefined;
    return now;
  }

  #leave(ticket: number): void {
    this.#raw.leave(ticket, this.#putEnd());
    this.#wake();
  }

  #wake(): void {
    if (this.#alarms.size === 0 && !isolatesRequests) return;
    for (let ticket = this.#raw.next_to_wake(); ticket > 0; ticket = this.#raw.next_to_wake())
      this.#alarms.get(ticket)?.wake();
  }
}
