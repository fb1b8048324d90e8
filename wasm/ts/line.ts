// Wakes waiters and calls the limiter for the core's line of one key: see core/src/wait.

import { Operation, RawLine, WaitStep } from "#bindings";
import { isolatesRequests } from "#runtime";
import { type Ask, giveBack, start } from "./backend.js";
import { Decision } from "./decision.js";
import { numbers, ok } from "./exchange.js";
import type { Alarm, SteadyClock } from "./sleep.js";

export interface Waiter {
  ticket: number;
  ask: Ask;
  deadline: number;
  alarm: Alarm;
  /** What its `reserve` came to: a decision or an error. A booking is refunded if it does not go. */
  answer?: unknown;
  /** The last call that it made to a store, for itself or another. */
  asking?: Promise<unknown>;
}

export class Line {
  readonly #raw: RawLine;
  readonly #waiters = new Map<number, Waiter>();
  #isFollowing = false;
  #isClosed = false;

  constructor(
    isRemote: boolean,
    readonly clock: SteadyClock,
    readonly onClose: () => void,
  ) {
    this.#raw = ok(RawLine.create(isRemote, isolatesRequests));
  }

  /** The next step for `waiter` itself, who joins the line if it is not in it. */
  poll(waiter: Waiter): WaitStep {
    this.#waiters.set(waiter.ticket, waiter);
    return this.#follow(waiter);
  }

  hear(operation: Operation): void {
    this.#follow(undefined, this.#raw.hear(operation));
  }

  leave({ ticket }: Waiter): void {
    if (this.#waiters.delete(ticket)) this.#follow(undefined, this.#raw.leave(ticket));
  }

  forgetVanished(): void {
    this.#follow(undefined, this.#raw.forget_vanished(this.clock.now()));
  }

  /** A refund that fails leaves less quota, and its caller has nothing to do about that. */
  giveBack(waiter: Waiter, answer = waiter.answer): Promise<unknown> | undefined {
    if (answer === waiter.answer) waiter.answer = undefined;
    const refund = giveBack(waiter.ask, answer);
    return refund instanceof Promise ? refund.catch(() => {}) : undefined;
  }

  /** Follows the core's orders, and then returns its step for `poller`. */
  #follow(poller?: Waiter, hadMemory = true): WaitStep {
    const [raw, wasFollowing] = [this.#raw, this.#isFollowing];
    this.#isFollowing = true;
    try {
      ok(hadMemory);
      while (poller || !wasFollowing) {
        const step = poller ? raw.poll(poller.ticket, poller.deadline, this.clock.now()) : raw.next_order();
        if (!this.#obey(ok(step), poller)) return step as WaitStep;
      }
      return WaitStep.None;
    } finally {
      this.#isFollowing = wasFollowing;
      if (!wasFollowing && this.#waiters.size === 0) {
        // It is freed at once, since finalizers do not run in a busy loop of calls.
        raw.free();
        this.#isClosed = true;
        this.onClose();
      }
    }
  }

  /** Returns false if the step is no order. */
  #obey(step: WaitStep, poller: Waiter | undefined): boolean {
    const [ticket, maxWaitMs] = numbers();
    const waiter = this.#waiters.get(ticket);
    switch (step) {
      case WaitStep.Ask:
        if (waiter) this.#ask(waiter, maxWaitMs, poller ?? waiter);
        return true;
      case WaitStep.Wake:
        waiter?.alarm.wake();
        return true;
      case WaitStep.Refund:
      case WaitStep.Forget:
        if (step === WaitStep.Forget) this.#waiters.delete(ticket);
        if (waiter) this.giveBack(waiter);
        return true;
      case WaitStep.None:
      case WaitStep.Sleep:
      case WaitStep.Go:
      case WaitStep.TimedOut:
      case WaitStep.Never:
      case WaitStep.Failed:
        return false;
    }
  }

  #ask(waiter: Waiter, maxWaitMs: number, asker: Waiter): void {
    const take = (answer: unknown) => {
      const isDecided = answer instanceof Decision;
      if (isDecided) Decision.put(answer);
      if (this.#isClosed || !this.#raw.answer(waiter.ticket, isDecided, this.clock.now()))
        return this.giveBack(waiter, answer);
      waiter.answer = answer;
      this.#follow();
    };
    let answer: unknown;
    try {
      answer = start(waiter.ask, Operation.Reserve, maxWaitMs);
    } catch (error) {
      answer = error;
    }
    if (answer instanceof Promise) asker.asking = answer.then(take, take);
    else take(answer);
  }
}
