// One key's waiters, in the core's order. How they learn of their turn depends on the runtime.

import { RawLine } from "#bindings";
import { isolatesRequests } from "#runtime";
import { ok, outOfMemory } from "./exchange.js";
import type { Alarm } from "./sleep.js";

// A Worker's request may not wake another, and can vanish without leaving the line. So there each
// waiter looks for itself, on its own timer, and holds its place with a lease.

/** The longest that a waiter near the front goes without looking for a refund or a gap. */
const LOOK_WITHIN_MS = 50;

/** Added for each waiter ahead, so that all of a long line looks little more often than a short one. */
const MS_PER_PLACE = 0.25;

/** How late a waiter may be before others pass it. */
const GRACE_MS = 250;

/** How long a shared limiter's store may take to answer the head before others pass it. */
const STORE_GRACE_MS = 2000;

export class Line {
  /** Counts refunds and resets, so that a head can tell if one came while it was asking. */
  nudges = 0;
  /** Ends when the last waiter that has booked goes ahead. */
  lastBooking: Promise<void> | undefined;
  /** A closed line has no memory left. A waiter that comes back to one must join another. */
  isClosed = false;

  readonly #raw = ok(RawLine.create());
  readonly #alarms = new Map<number, Alarm>();
  /** When the head will next try. */
  #nextTry = 0;

  /** Joins at the back, and returns the ticket. */
  join(alarm: Alarm, now: number): number {
    const ticket = ok(this.#raw.join(isolatesRequests ? now + GRACE_MS : Infinity));
    if (!isolatesRequests) this.#alarms.set(ticket, alarm);
    return ticket;
  }

  leave(ticket: number): void {
    if (this.isClosed) return;
    const wasHead = this.#raw.head(0) === ticket;
    this.#raw.leave(ticket);
    this.#alarms.delete(ticket);
    if (wasHead) {
      this.#nextTry = 0;
      this.nudge();
    }
  }

  isHead(ticket: number, now: number): boolean {
    if (isolatesRequests) this.#renew(ticket, now + STORE_GRACE_MS);
    return this.#raw.head(now) === ticket;
  }

  /** Frees the line at once if nobody needs it: finalizers do not run in a busy loop of calls. */
  closeIfEmpty(now: number): boolean {
    if (this.isClosed || this.lastBooking || this.#raw.head(now) !== 0) return false;
    this.isClosed = true;
    this.#raw.free();
    return true;
  }

  /** Has the head try again. */
  nudge(): void {
    this.nudges++;
    this.#alarms.get(this.#raw.head(0))?.wake();
  }

  /** How long a waiter should sleep that, unless it is woken, has nothing to do for `ms`. */
  plan(ticket: number, now: number, ms: number): number {
    if (!isolatesRequests) return ms;
    if (this.isClosed) return 0;
    const ahead = this.#renew(ticket, now);
    if (ahead === 0) this.#nextTry = now + ms;
    const untilTry = Math.min(Math.max(this.#nextTry - now, 0), LOOK_WITHIN_MS);
    const sleep = Math.min(ms, untilTry + ahead * MS_PER_PLACE);
    this.#renew(ticket, now + sleep + GRACE_MS);
    return sleep;
  }

  #renew(ticket: number, until: number): number {
    const ahead = this.#raw.renew(ticket, until);
    if (ahead < 0) throw outOfMemory();
    return ahead;
  }
}
