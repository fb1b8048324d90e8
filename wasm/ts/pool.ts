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

export class Pool {
  /** Frees the slots that are collected unreleased. Older Workers have none. */
  readonly dropped =
    typeof FinalizationRegistry === "function"
      ? new FinalizationRegistry((slot: number) => this.release(slot, OUTCOMES.indexOf("ignored")))
      : undefined;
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

  /** Stages the time of a release. With none supplied to a pool that runs on those, it is the latest. */
  putReleaseTime(supplied?: Time): number {
    return supplied === undefined && this.#isSupplied ? 0 : this.#putNow(supplied, false);
  }

  release(slot: number, outcome: number, now = this.putReleaseTime()): void {
    this.#raw.release(slot, outcome, now);
    this.#wake();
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
    this.#raw.leave(ticket, this.putReleaseTime());
    this.#wake();
  }

  #wake(): void {
    if (this.#alarms.size === 0 && !isolatesRequests) return;
    for (let ticket = this.#raw.next_to_wake(); ticket > 0; ticket = this.#raw.next_to_wake())
      this.#alarms.get(ticket)?.wake();
  }
}
