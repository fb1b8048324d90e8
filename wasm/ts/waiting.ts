// `acquire`: only the head of a key's line books, and only a few milliseconds ahead. So leaving is
// free, and refunds and blocks reach those who wait.

import { booking_window_ms, identify_key, next_step } from "#bindings";
import { isolatesRequests } from "#runtime";
import { checkInteger, checkKey, checkOptions, MAX_SPAN_MS, wrongType } from "./arguments.js";
import { type Backend, giveBack } from "./backend.js";
import { Decision } from "./decision.js";
import { numbers, putKey, times } from "./exchange.js";
import { Line } from "./line.js";
import { Permit } from "./permit.js";
import type { Amounts } from "./policy.js";
import { Alarm } from "./sleep.js";
import type { AcquireOptions, Key } from "./types.js";

// The core's steps.
const GO = 0;
const TIMED_OUT = 2;
const NEVER = 3;

interface Waiter {
  key: Key;
  id: string;
  amounts: Amounts;
  deadline: number;
  signal: AbortSignal | undefined;
  alarm: Alarm;
  line: Line;
  ticket: number;
}

/** The same for every spelling of a key. */
function identify(key: Key): string {
  identify_key(putKey(key));
  const words = times();
  return `${words[0]} ${words[1]}`;
}

function neverFits(): RangeError {
  return new RangeError("cost is more than the policy can ever admit");
}

function timedOut(): DOMException {
  return new DOMException("the rate limit did not admit the call within timeoutMs", "TimeoutError");
}

/** The waiters of one limiter. */
export class Waiting {
  readonly #backend: Backend;
  readonly #lines = new Map<string, Line>();
  /** The number of lines at which to look for those whose waiters have all vanished. */
  #sweepAt = 16;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  /** Has the key's first waiter try again. Call it after a refund or a reset. */
  wake(key: Key): void {
    if (this.#lines.size > 0) this.#lines.get(identify(key))?.nudge();
  }

  async acquire<Settled extends void | Promise<void>>(
    key: unknown,
    options: AcquireOptions | undefined,
  ): Promise<Permit<Settled>> {
    const waiter = this.#join(key, options);
    const { signal, alarm } = waiter;
    const backend = this.#backend;
    let decision: Decision;
    let ready: number;
    try {
      for (;;) {
        if (signal?.aborted) throw signal.reason;
        let now = backend.now();
        // The line closed while this waiter's lease had run out.
        if (waiter.line.isClosed) this.#enter(waiter, now);
        const { line, ticket } = waiter;
        const timeLeft = Math.max(waiter.deadline - now, 0);
        let idle = timeLeft;
        if (line.isHead(ticket, now)) {
          const { nudges } = line;
          const answer = backend.reserve(waiter.key, waiter.amounts, booking_window_ms(timeLeft));
          decision = answer instanceof Promise ? await answer : answer;
          now = backend.now();
          Decision.put(decision);
          const step = next_step(Math.max(waiter.deadline - now, 0));
          const wait = numbers()[0];
          if (step === GO) {
            ready = now + wait;
            break;
          }
          if (step === TIMED_OUT) throw timedOut();
          if (step === NEVER) throw neverFits();
          if (line.nudges !== nudges) continue;
          idle = Math.min(wait, backend.retryWithinMs ?? wait);
        } else if (timeLeft === 0) {
          throw timedOut();
        }
        await alarm.sleep(line.plan(ticket, now, idle));
      }
    } catch (error) {
      this.#leave(waiter);
      throw error;
    }
    if (decision.delayMs > 0 || waiter.line.lastBooking) await this.#awaitBooking(waiter, ready);
    else this.#leave(waiter);
    if (signal?.aborted) {
      await giveBack(backend, waiter.key, waiter.amounts, decision);
      throw signal.reason;
    }
    return new Permit(backend, waiter.key, waiter.amounts, decision);
  }

  #join(given: unknown, options: AcquireOptions | undefined): Waiter {
    const checked = checkKey(given);
    const key = typeof checked === "object" ? new Uint8Array(checked) : checked;
    const { cost, timeoutMs, signal } = checkOptions(options, ["cost", "timeoutMs", "signal"]);
    const amounts = this.#backend.policy.toAdmit(cost);
    const timeout = timeoutMs === undefined ? Infinity : checkInteger(timeoutMs, "timeoutMs", MAX_SPAN_MS);
    if (signal !== undefined && typeof signal?.addEventListener !== "function") {
      throw wrongType("signal", "an AbortSignal", signal);
    }
    if (!this.#backend.policy.fits(amounts)) throw neverFits();
    const now = this.#backend.now();
    const waiter = {
      key,
      id: identify(key),
      amounts,
      deadline: now + timeout,
      signal,
      alarm: new Alarm(signal),
    };
    return this.#enter(waiter, now);
  }

  #enter(waiter: Omit<Waiter, "line" | "ticket">, now: number): Waiter {
    if (isolatesRequests && this.#lines.size >= this.#sweepAt) {
      for (const [id, line] of this.#lines) this.#dropIfEmpty(id, line, now);
      this.#sweepAt = 2 * this.#lines.size + 16;
    }
    const line = this.#lines.get(waiter.id) ?? new Line();
    const ticket = line.join(waiter.alarm, now);
    this.#lines.set(waiter.id, line);
    return Object.assign(waiter, { line, ticket });
  }

  /** Leaves the line, and sleeps until `ready`. */
  async #awaitBooking(waiter: Waiter, ready: number): Promise<void> {
    const { line, signal, alarm } = waiter;
    const earlier = line.lastBooking;
    const booking = (async () => {
      // A timer can fire a little early, and before an earlier one with another length.
      while (!signal?.aborted && this.#backend.now() < ready) await alarm.sleep(ready - this.#backend.now());
      await earlier;
    })();
    if (!isolatesRequests) line.lastBooking = booking;
    this.#leave(waiter);
    await booking;
    if (line.lastBooking === booking) line.lastBooking = undefined;
    this.#dropIfEmpty(waiter.id, line);
  }

  #leave({ id, line, ticket }: Waiter): void {
    line.leave(ticket);
    this.#dropIfEmpty(id, line);
  }

  /** Given `now`, waiters whose lease has run out do not count. */
  #dropIfEmpty(id: string, line: Line, now = 0): void {
    if (line.closeIfEmpty(now)) this.#lines.delete(id);
  }
}
