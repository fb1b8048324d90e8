// What all middleware shares: the user's functions, and the calls that core/src/guard asks for.

import { GuardStep, Operation, RawGuard } from "#bindings";
import { compile } from "#runtime/guard";
import { putAddresses, readAddressOptions } from "./address.js";
import { checkChoice, checkKey, checkText } from "./arguments.js";
import { type Ask, type Backend, giveBack, type MaybePromise, start } from "./backend.js";
import { Decision, HEADER_STYLES, slotDecision } from "./decision.js";
import { link, numbers, ok, outOfMemory, putAmounts, putText, takeAscii, takeText } from "./exchange.js";
import { type Check, type GuardOptions, type LimitsWith, readChecks } from "./guard-options.js";
import { type HeaderLines, readHeaders, takeHeaders } from "./header-lines.js";
import { Holding, shedRequests } from "./holding.js";
import { Permit } from "./permit.js";
import type { Policy } from "./policy.js";
import { checkPriority, type Taken, type Watch } from "./slot.js";
import type { Cost, Key } from "./types.js";

export interface Verdict {
  /** The decision that binds, of this layer and those outside it. */
  decision: Decision | undefined;
  /** The decision that denies longest, if any denies. */
  denial?: Decision | undefined;
  /** That of a response to the denial. */
  status: number;
  headers: HeaderLines;
  /** The slots of an admitted request, which the adapter must free. */
  holding?: Holding | undefined;
  /** If a cost has been booked: to call once, with the response's status. It never rejects. */
  settle?: (status: number) => Promise<unknown>;
}

/** Where a request came from. */
export interface Origin {
  peer: string | null | undefined;
  forwardedFor: string | null | undefined;
  /** Its socket, on Node. */
  socket?: { destroyed?: boolean; localAddress?: string | undefined } | undefined;
  watch: Watch;
  /** Stands for the request among layers of middleware, where a property is slow to add to that. */
  layers?: object;
}

type ConstantCheck = { key?: Key; cost?: Cost; backend: Backend };

interface Client {
  /** The default key. */
  client: string;
  /** Empty unless many clients are likely to share it. */
  warning: string;
}

/** One limit's part in a request. */
type Part = RatePart | SlotPart;

interface RatePart extends Ask {
  decision?: Decision;
  take?: never;
}

interface SlotPart {
  key: Key;
  decision?: Decision;
  take(): MaybePromise<Taken>;
}

/** Where a request keeps the decision of the layer that binds so far. */
const BINDING = Symbol("tickgate.binding");

interface Layered {
  [BINDING]?: { outermost: object; slack: number; decision: Decision | undefined };
}

const isPolicyHeader = ([name]: HeaderLines[number]) => name === "RateLimit-Policy";

export class Guard<Request extends object, Rest extends unknown[] = []> {
  /** If not, `X-Forwarded-For` is in no key, and can only be the cause of a warning. */
  readonly trustsProxies: boolean;
  readonly #checks: Check<Request, Rest>[];
  readonly #names: string[];
  readonly #exempt: GuardOptions<Request, Rest>["exempt"];
  readonly #raw: RawGuard;
  readonly #isRemote: boolean;
  /** One local rate that is enforced, as most middleware has, needs no passage. */
  readonly #isLone: boolean;
  /** If it also has none of the user's functions to call, a request needs no `await`. */
  readonly #isConstant: boolean;
  readonly #settles: boolean;
  readonly #reports: boolean;
  /** The header that never changes, if the style has it. It comes first. */
  readonly #policyHeaders = new WeakMap<Policy, HeaderLines>();
  #hasWarned = false;

  constructor(
    limits: LimitsWith<Request, Rest>,
    options: GuardOptions<Request, Rest> & { onDenied?: unknown } = {},
    more: string[] = [],
  ) {
    this.#checks = readChecks(limits, options, more);
    this.#exempt = options.exempt;
    const style = checkChoice(options.headers, "headers", HEADER_STYLES);
    const [proxies, ipv6Prefix] = readAddressOptions(options);
    this.trustsProxies = proxies > 0;
    link("guard", compile);
    this.#raw = ok(RawGuard.create(style, proxies, ipv6Prefix, this.#checks.length));
    for (const { name, backend, dryRun } of this.#checks) {
      const policy = backend?.policy.raw;
      const terms = [putText(name ?? "default"), name !== undefined, dryRun] as const;
      ok(policy ? this.#raw.add_rate(...terms, policy, backend.isRemote) : this.#raw.add_slots(...terms));
    }
    ok(this.#raw.names());
    this.#names = takeText().split("\n");
    this.#isRemote = this.#checks.some(({ backend }) => backend?.isRemote);
    const [first] = this.#checks;
    this.#isLone = this.#checks.length === 1 && !first.slots && !first.dryRun && !this.#isRemote;
    this.#isConstant =
      this.#isLone && !this.#exempt && !Object.values(first).some((value) => typeof value === "function");
    this.#settles = this.#checks.some(({ settle }) => settle);
    this.#reports = this.#checks.some(({ onDecision }) => onDecision);
  }

  /** Gives nothing if the client has hung up before it had a slot, or taken with it the address that would be its key. */
  decide(request: Request, origin: Origin, ...rest: Rest): MaybePromise<Verdict | undefined> {
    const found = this.#client(origin);
    if (!this.#isConstant || found.warning) return this.#ask(request, origin, found, rest);
    const { key = found.client, cost, backend } = this.#checks[0] as ConstantCheck;
    const { policy } = backend;
    return this.#checkLone(origin.layers ?? request, { backend, policy, amounts: policy.toAdmit(cost), key });
  }

  /** Calls the user's functions, and then the limiters. */
  async #ask(
    request: Request,
    origin: Origin,
    { client, warning }: Client,
    rest: Rest,
  ): Promise<Verdict | undefined> {
    // A Unix socket has no address at either end. TCP that has been reset still has its own.
    const hasHungUp = client === "" && (origin.socket?.destroyed || origin.socket?.localAddress);
    if (this.#exempt && (await this.#exempt(request, client, ...rest)))
      return { decision: this.#bind(origin.layers ?? request, undefined, Infinity), status: 0, headers: [] };
    const asks: Part[] = [];
    for (const check of this.#checks) {
      const { key, cost, policy: plan, priority } = check;
      const own = typeof key === "function" ? await key(request, client, ...rest) : key;
      // A function that takes the address is likely to put it in its key.
      if (own === undefined || own === null || (typeof key === "function" && key.length > 1)) {
        if (hasHungUp) return undefined;
        if (warning && !this.#hasWarned) console.warn(`tickgate: ${warning} (trustedProxies).`);
        this.#hasWarned ||= warning !== "";
      }
      const checked = checkKey(own ?? client);
      if (check.slots) {
        const rank = checkPriority(
          (typeof priority === "function" ? await priority(request, ...rest) : priority) ?? 0,
        );
        asks.push({
          key: checked,
          take: () => check.slots.take(checked, rank, check.queueTimeoutMs, origin.watch),
        });
        continue;
      }
      const given = typeof cost === "function" ? await cost(request, ...rest) : cost;
      const text = plan && (await plan(request, ...rest));
      const backend =
        text === undefined || text === null
          ? check.backend
          : check.backend.withPolicy(checkText(text, "policy"));
      const { policy } = backend;
      asks.push({ backend, policy, amounts: policy.toAdmit(given), key: checked });
    }
    const verdict = this.#isLone
      ? this.#checkLone(origin.layers ?? request, asks[0] as RatePart)
      : await this.#pass(request, origin.layers ?? request, asks);
    // Its slot would be freed at once, and its work would run outside the limit.
    if (verdict.holding && origin.socket?.destroyed) return void verdict.holding.abandon();
    if (this.#settles && !verdict.denial)
      verdict.settle = (status) => this.#settle(request, asks, status, rest);
    if (this.#reports) await this.#report(request, asks, rest);
    return verdict;
  }

  #client(origin: Origin): Client {
    const peer = `${origin.peer ?? ""}`;
    const forwardedFor = origin.forwardedFor ?? "";
    const [length, peerLength] = putAddresses(peer, forwardedFor);
    const keyLength = this.#raw.client(length, peerLength);
    if (keyLength > 0) return { client: (peer + forwardedFor).slice(-keyLength), warning: "" };
    const text = takeText();
    const end = text.indexOf("\n");
    if (end < 0) throw outOfMemory();
    return { client: text.slice(end + 1), warning: text.slice(0, end) };
  }

  #checkLone(layers: Layered, ask: RatePart): Verdict {
    const own = start(ask, Operation.Reserve) as Decision;
    ask.decision = own;
    const policy = Decision.put(own);
    const known = this.#policyHeaders.get(policy);
    ok(this.#raw.lone_headers(policy.raw, known?.length ?? 0));
    const slack = numbers()[0];
    const headers = readHeaders(takeAscii(), known);
    if (!known) this.#policyHeaders.set(policy, headers.filter(isPolicyHeader));
    const decision = this.#bind(layers, own, slack);
    return own.allowed ? { decision, status: 0, headers } : { decision, denial: own, status: 429, headers };
  }

  /** Local limiters answer without an `await`, so no other request comes in between. */
  async #pass(request: Request, layers: Layered, asks: Part[]): Promise<Verdict> {
    const passage = ok(this.#raw.begin());
    const charged: RatePart[] = [];
    let holding: Holding | undefined;
    const answer = (decision: Decision | undefined, limit: number) => {
      if (decision === undefined) return;
      asks[limit].decision = decision;
      passage.answer(limit, Decision.put(decision).raw);
    };
    try {
      for (const ask of asks) {
        if (ask.take) passage.add_slot();
        else ok(passage.add(ask.policy.raw, putAmounts(ask.amounts)));
      }
      for (;;) {
        const step = passage.step(this.#raw);
        const limit = numbers()[0];
        const ask = asks[limit];
        if (step === GuardStep.Peek) {
          const calls = asks.map((ask) => (ask.take ? undefined : start(ask, Operation.Peek)));
          (this.#isRemote ? await Promise.all(calls) : (calls as Decision[])).forEach(answer);
        } else if (step === GuardStep.Take) {
          const call = (ask as SlotPart).take();
          const taken = call instanceof Promise ? await call : call;
          if (typeof taken === "object") {
            holding ??= new Holding(request);
            holding.add(taken);
          }
          passage.take(limit, typeof taken === "object", taken === true);
          ask.decision = slotDecision();
        } else if (step === GuardStep.Check) {
          const call = start(ask as RatePart, Operation.Reserve);
          answer(call instanceof Promise ? await call : call, limit);
          charged.push(ask as RatePart);
        } else {
          const status = numbers()[1];
          const headers = takeHeaders(this.#raw.headers(passage));
          ok(passage.binding(this.#raw));
          const decision = this.#bind(layers, asks[numbers()[0]].decision, numbers()[1]);
          if (status === 503) shedRequests.add(request);
          if (step !== GuardStep.Admit) return { decision, denial: ask.decision, status, headers };
          const verdict = { decision, status, headers, holding };
          charged.length = 0;
          holding = undefined;
          return verdict;
        }
      }
    } finally {
      passage.free();
      holding?.abandon();
      const refunds = charged.map((ask) => giveBack(ask, ask.decision));
      if (this.#isRemote) await Promise.allSettled(refunds);
    }
  }

  /** The decision with least slack, of this one and those of the layers outside. */
  #bind(layers: Layered, decision: Decision | undefined, slack: number): Decision | undefined {
    // A test or a retry may send the same request again.
    const outer = layers[BINDING]?.outermost === this ? undefined : layers[BINDING];
    if (outer && outer.slack < slack) return outer.decision;
    layers[BINDING] = { outermost: outer?.outermost ?? this, slack, decision };
    return decision;
  }

  async #report(request: Request, asks: Part[], rest: Rest): Promise<void> {
    for (const [limit, { onDecision, dryRun }] of this.#checks.entries()) {
      const { key, decision } = asks[limit];
      // A slot is not asked for once the request is denied.
      if (decision === undefined) continue;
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
          await new Permit<Promise<void>>(asks[limit] as RatePart, decision).settle(cost);
      } catch (error) {
        console.error("tickgate: settle failed, so the booked cost stays:", error);
      }
    });
    return Promise.all(settlements);
  }
}
