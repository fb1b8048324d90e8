// What all middleware shares: the user's functions, and the calls that core/src/guard asks for.

import { GuardStep, Operation, type RawGuard } from "#bindings";
import { checkChoice, checkKey, checkText } from "./arguments.js";
import { type Ask, giveBack, start } from "./backend.js";
import { createGuard, readClient } from "./client-key.js";
import { Decision, HEADER_STYLES, type HeaderLines, takeHeaders } from "./decision.js";
import { numbers, ok, putAmounts, putText, takeText } from "./exchange.js";
import { type Check, type GuardOptions, type LimitsWith, readChecks } from "./guard-options.js";
import { Permit } from "./permit.js";

export interface Verdict {
  /** The decision that binds, of this layer and those outside it. */
  decision: Decision | undefined;
  /** The decision that denies longest, if any denies. */
  denial: Decision | undefined;
  headers: HeaderLines;
  /** If a cost has been booked: to call once, with the response's status. It never rejects. */
  settle: ((status: number) => Promise<unknown>) | undefined;
}

/** Where a request came from. */
export interface Origin {
  peer: string | null | undefined;
  forwardedFor: string | null | undefined;
  /** Its socket, on Node. */
  socket?: { destroyed?: boolean; localAddress?: string | undefined } | undefined;
}

/** One limit's part in a request. */
interface Part extends Ask {
  decision?: Decision;
}

/** Where a request keeps the decision of the layer that binds so far. */
const BINDING = Symbol("tickgate.binding");

interface Layered {
  [BINDING]?: { outermost: object; slack: number; decision: Decision | undefined };
}

export class Guard<Request extends object, Rest extends unknown[] = []> {
  readonly #checks: Check<Request, Rest>[];
  readonly #names: string[];
  readonly #exempt: GuardOptions<Request, Rest>["exempt"];
  readonly #raw: RawGuard;
  readonly #isRemote: boolean;
  readonly #settles: boolean;
  readonly #reports: boolean;
  #hasWarned = false;

  constructor(
    limits: LimitsWith<Request, Rest>,
    options: GuardOptions<Request, Rest> & { onDenied?: unknown } = {},
    more: string[] = [],
  ) {
    this.#checks = readChecks(limits, options, more);
    this.#exempt = options.exempt;
    this.#raw = createGuard(
      options,
      checkChoice(options.headers, "headers", HEADER_STYLES),
      this.#checks.length,
    );
    for (const { name, backend, dryRun } of this.#checks) {
      const { raw } = backend.policy;
      ok(this.#raw.add(putText(name ?? "default"), name !== undefined, raw, backend.isRemote));
      if (dryRun) this.#raw.make_last_dry_run();
    }
    ok(this.#raw.names());
    this.#names = takeText().split("\n");
    this.#isRemote = this.#checks.some(({ backend }) => backend.isRemote);
    this.#settles = this.#checks.some(({ settle }) => settle);
    this.#reports = this.#checks.some(({ onDecision }) => onDecision);
  }

  /** Gives nothing if the client has hung up, and taken with it the address that would be its key. */
  async decide(request: Request & Layered, origin: Origin, ...rest: Rest): Promise<Verdict | undefined> {
    const [client, warning] = readClient(this.#raw, origin.peer, origin.forwardedFor);
    // A Unix socket has no address at either end. TCP that has been reset still has its own.
    const hasHungUp = client === "" && (origin.socket?.destroyed || origin.socket?.localAddress);
    if (this.#exempt && (await this.#exempt(request, client, ...rest)))
      return {
        decision: this.#bind(request, undefined, Infinity),
        denial: undefined,
        headers: [],
        settle: undefined,
      };
    const asks: Part[] = [];
    for (const { backend: usual, key, cost, policy: plan } of this.#checks) {
      const own = typeof key === "function" ? await key(request, client, ...rest) : key;
      // A function that takes the address is likely to put it in its key.
      if (own === undefined || own === null || (typeof key === "function" && key.length > 1)) {
        if (hasHungUp) return undefined;
        if (warning && !this.#hasWarned) console.warn(`tickgate: ${warning} (trustedProxies).`);
        this.#hasWarned ||= warning !== "";
      }
      const given = typeof cost === "function" ? await cost(request, ...rest) : cost;
      const text = plan && (await plan(request, ...rest));
      const backend =
        text === undefined || text === null ? usual : usual.withPolicy(checkText(text, "policy"));
      const { policy } = backend;
      asks.push({ backend, policy, amounts: policy.toAdmit(given), key: checkKey(own ?? client) });
    }
    const verdict = await this.#pass(request, asks);
    if (this.#settles && !verdict.denial)
      verdict.settle = (status) => this.#settle(request, asks, status, rest);
    if (this.#reports) await this.#report(request, asks, rest);
    return verdict;
  }

  /** Local limiters answer without an `await`, so no other request comes in between. */
  async #pass(request: Layered, asks: Part[]): Promise<Verdict> {
    const passage = ok(this.#raw.begin());
    const charged: Part[] = [];
    const answer = (decision: Decision, limit: number) => {
      asks[limit].decision = decision;
      passage.answer(limit, Decision.put(decision).raw);
    };
    try {
      for (const { policy, amounts } of asks) ok(passage.add(policy.raw, putAmounts(amounts)));
      for (;;) {
        const step = passage.step(this.#raw);
        const limit = numbers()[0];
        if (step === GuardStep.Peek) {
          const calls = asks.map((ask) => start(ask, Operation.Peek));
          (this.#isRemote ? await Promise.all(calls) : (calls as Decision[])).forEach(answer);
        } else if (step === GuardStep.Check) {
          const call = start(asks[limit], Operation.Reserve);
          answer(call instanceof Promise ? await call : call, limit);
          charged.push(asks[limit]);
        } else {
          const headers = takeHeaders(this.#raw.headers(passage));
          ok(passage.binding(this.#raw));
          const decision = this.#bind(request, asks[numbers()[0]].decision, numbers()[1]);
          if (step !== GuardStep.Admit)
            return { decision, denial: asks[limit].decision, headers, settle: undefined };
          charged.length = 0;
          return { decision, denial: undefined, headers, settle: undefined };
        }
      }
    } finally {
      passage.free();
      const refunds = charged.map((ask) => giveBack(ask, ask.decision));
      if (this.#isRemote) await Promise.allSettled(refunds);
    }
  }

  /** The decision with least slack, of this one and those of the layers outside. */
  #bind(request: Layered, decision: Decision | undefined, slack: number): Decision | undefined {
    // A test or a retry may send the same request again.
    const outer = request[BINDING]?.outermost === this ? undefined : request[BINDING];
    if (outer && outer.slack < slack) return outer.decision;
    request[BINDING] = { outermost: outer?.outermost ?? this, slack, decision };
    return decision;
  }

  async #report(request: Request, asks: Part[], rest: Rest): Promise<void> {
    for (const [limit, { onDecision, dryRun }] of this.#checks.entries()) {
      const { key, decision } = asks[limit] as Required<Part>;
      try {
        await onDecision?.(request, { name: this.#names[limit], key, decision, dryRun }, ...rest);
      } catch (error) {
        console.error("tickgate: onDecision failed:", error);
      }
    }
  }

  /** The handler has done its work, so an error fails no request. */
  #settle(request: Request, asks: Part[], status: number, rest: Rest): Promise<unknown> {
    const settlements = this.#checks.map(async ({ settle }, limit) => {
      const { decision } = asks[limit];
      if (!settle || !decision?.allowed) return;
      try {
        const cost = await settle(request, status, ...rest);
        if (cost !== undefined && cost !== null)
          await new Permit<Promise<void>>(asks[limit], decision).settle(cost);
      } catch (error) {
        console.error("tickgate: settle failed, so the booked cost stays:", error);
      }
    });
    return Promise.all(settlements);
  }
}
