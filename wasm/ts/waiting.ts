// `acquire`: one waiter's sleeps, in the line of its key.

import { identify_key, Operation, WaitStep } from "#bindings";
import { isolatesRequests } from "#runtime";
import { checkKey, checkOptions, checkSignal, checkTimeout, ownKey } from "./arguments.js";
import type { Ask, Backend } from "./backend.js";
import type { Decision } from "./decision.js";
import { numbers, putKey, times } from "./exchange.js";
import { Journal } from "./following.js";
import { Line, type Waiter } from "./line.js";
import { Permit } from "./permit.js";
import { Alarm, SteadyClock } from "./sleep.js";
import type { AcquireOptions, Key } from "./types.js";

/** The same for every spelling of a key. */
export function identify(key: Key): string {
  identify_key(putKey(key));
  const words = times();
  return `${words[0]} ${words[1]}`;
}

export function neverFits(): RangeError {
  return new RangeError("cost is more than the policy can ever admit");
}

/** The waiters of one limiter, through all its handles. */
export class Waiting {
  readonly journal = new Journal();
  readonly #lines = new Map<string, Line>();
  readonly #clock = new SteadyClock();
  #tickets = 0;
  /** The number of lines at which to look for those whose waiters have all vanished. */
  #sweepAt = 16;

  /** Tells the key's waiters of an operation on it. */
  hear(key: Key, operation: Operation): void {
    if (this.#lines.size > 0) this.#lines.get(identify(key))?.hear(operation);
  }

  /** Any waiter may now fit sooner, as after a refund. */
  hearOfPolicy(): void {
    for (const line of this.#lines.values()) line.hear(Operation.Refund);
  }

  acquire<Settled extends void | Promise<void>>(
    backend: Backend,
    given: unknown,
    options: AcquireOptions | undefined,
  ): Promise<Permit<Settled>> {
    // As an async function, it would cost each call a second promise.
    try {
      const key = ownKey(checkKey(given));
      const { cost, timeoutMs, signal } = checkOptions(options, ["cost", "timeoutMs", "signal"]);
      const { policy } = backend;
      const ask = { backend, key, policy, amounts: policy.toAdmit(cost) };
      const timeout = checkTimeout(timeoutMs);
      checkSignal(signal);
      if (!policy.fits(ask.amounts)) throw neverFits();
      return this.wait(ask, signal, timeout);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Stands in the key's line until admitted. */
  async wait<Settled extends void | Promise<void>>(
    ask: Ask,
    signal: AbortSignal | undefined,
    timeout = Infinity,
  ): Promise<Permit<Settled>> {
    const [id, alarm] = [identify(ask.key), new Alarm(this.#clock, signal)];
    const waiter: Waiter = { ticket: ++this.#tickets, ask, deadline: this.#clock.now() + timeout, alarm };
    let line: Line | undefined;
    try {
      for (;;) {
        if (signal?.aborted) throw signal.reason;
        // In a Worker, its line may have closed while it was late.
        line = this.#lines.get(id) ?? this.#open(id, ask.backend.isRemote);
        const step = line.poll(waiter);
        if (step === WaitStep.Go) break;
        if (step === WaitStep.Failed) throw waiter.answer;
        if (step === WaitStep.Never) throw neverFits();
        if (step === WaitStep.TimedOut)
          throw new DOMException("the rate limit did not admit the call within timeoutMs", "TimeoutError");
        await alarm.sleepUntil(numbers()[1]);
      }
    } catch (error) {
      line?.leave(waiter);
      // A Worker's request must last until a booking that is on its way has been given back.
      const refund = line?.giveBack(waiter) ?? (isolatesRequests && waiter.asking);
      if (refund) await refund;
      throw error;
    }
    line.leave(waiter);
    this.journal.note(ask, waiter.answer as Decision);
    return new Permit(ask, waiter.answer as Decision);
  }

  #open(id: string, isRemote: boolean): Line {
    if (isolatesRequests && this.#lines.size >= this.#sweepAt) {
      for (const line of this.#lines.values()) line.forgetVanished();
      this.#sweepAt = 2 * this.#lines.size + 16;
    }
    const line = new Line(isRemote, this.#clock, () => this.#lines.delete(id));
    this.#lines.set(id, line);
    return line;
  }
}
