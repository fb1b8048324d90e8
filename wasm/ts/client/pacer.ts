// Sleeps and wakes for the core's pacer: see core/src/follow/pacer.rs.

import { Operation, PacerStep, RawPacer } from "#bindings";
import { isolatesRequests } from "#runtime";
import { compile } from "#runtime/pacer";
import { type Ask, giveBack, start } from "../backend.js";
import { link, numbers, ok, putKey, putText } from "../exchange.js";
import { responseLines } from "../response-lines.js";
import { Alarm, SteadyClock } from "../sleep.js";
import { OUTCOMES } from "../slot.js";
import type { Key, Outcome } from "../types.js";

/** One request to one host. */
export interface Exchange {
  key: Key;
  /** By unit, for the server's limits. */
  cost: [unit: string, amount: number][];
  /** The part of it for the user's limiter, if there is one. */
  ask: Ask | undefined;
  method: string;
  isReplayable: boolean;
  signal: AbortSignal | undefined;
  send(): Promise<Response>;
}

export class Pacer {
  readonly #raw: RawPacer;
  readonly #clock = new SteadyClock();
  readonly #alarms = new Map<number, Alarm>();
  #tickets = 0;

  constructor(hasPolicy: boolean, retries: number, maxWaitMs: number) {
    link("pacer", compile);
    this.#raw = ok(RawPacer.create(hasPolicy, retries, maxWaitMs, isolatesRequests, Math.random()));
  }

  /** Sends it in its turn, and again while it is refused. Also gives what that teaches its slot. */
  async send(exchange: Exchange): Promise<[Response, Outcome]> {
    const { key, ask, method, isReplayable, signal } = exchange;
    const alarm = new Alarm(this.#clock, signal);
    for (let retries = 0; ; retries++) {
      const ticket = ++this.#tickets;
      let response: Response;
      let [retryAt, blockMs, outcome] = [-1, 0, 0];
      try {
        await this.#waitForTurn(exchange, ticket, alarm);
        response = await exchange.send();
        const [{ status }, lines] = [response, `${method}\n${responseLines(response.headers)}`];
        const [wall, now] = [Date.now(), this.#clock.now()];
        this.#on(key).land(ticket, status, putText(lines), retries, isReplayable, wall, now);
        [retryAt, blockMs, outcome] = numbers();
      } finally {
        this.#on(key).leave(ticket, this.#clock.now());
        this.#wake();
      }
      if (ask && blockMs > 0) await quietly(() => start({ ...ask, amounts: 0 }, Operation.Block, blockMs));
      if (retryAt < 0) return [response, OUTCOMES[outcome]];
      discard(response);
      while (this.#clock.now() < retryAt && !signal?.aborted) await alarm.sleepUntil(retryAt);
    }
  }

  async #waitForTurn({ key, cost, ask, signal }: Exchange, ticket: number, alarm: Alarm): Promise<void> {
    if (!isolatesRequests) this.#alarms.set(ticket, alarm);
    try {
      for (;;) {
        if (signal?.aborted) throw signal.reason;
        const step = this.#on(key).poll(ticket, this.#clock.now());
        const until = numbers()[0];
        this.#wake();
        if (step === PacerStep.Unknown) this.#join(key, ticket, cost);
        else if (step === PacerStep.Sleep) await alarm.sleepUntil(until);
        else {
          const permit = ask && (await ask.backend.wait(ask, signal));
          const mayGo = this.#on(key).depart(ticket, this.#clock.now());
          this.#wake();
          if (mayGo) return;
          // The server has said to wait meanwhile.
          if (ask) await quietly(() => giveBack(ask, permit?.decision));
        }
      }
    } finally {
      this.#alarms.delete(ticket);
    }
  }

  #join(key: Key, ticket: number, cost: Exchange["cost"]): void {
    const [raw, now] = [this.#on(key), this.#clock.now()];
    // Commas end names, and are in no unit.
    const length = putText(cost.map(([unit]) => `${unit.replaceAll(",", "?")},`).join(""));
    numbers().set(cost.map(([, amount]) => amount));
    ok(raw.join(ticket, length, now));
  }

  #on(key: Key): RawPacer {
    ok(this.#raw.select(putKey(key)));
    return this.#raw;
  }

  #wake(): void {
    for (let ticket = this.#raw.next_to_wake(); ticket > 0; ticket = this.#raw.next_to_wake())
      this.#alarms.get(ticket)?.wake();
  }
}

/** A store's failure is reported by its limiter, and must not cost the caller the response. */
async function quietly(call: () => unknown): Promise<void> {
  try {
    await call();
  } catch {}
}

/** Frees the connection of a response that nobody will read. */
export function discard(response: Response): void {
  void quietly(() => response.body?.cancel());
}
