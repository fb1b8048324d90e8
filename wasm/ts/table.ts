// What a limiter and those from its `withPolicy` share: the keys, the time and the waiters.

import { RawTable } from "#bindings";
import { checkCallback, checkChoice, checkInteger, checkOptions, isBytes, wrongType } from "./arguments.js";
import type { Call } from "./call.js";
import type { SystemClock } from "./clock.js";
import { ok, putBytes } from "./exchange.js";
import { Policy } from "./policy.js";
import { TimeSource } from "./time-source.js";
import type { LimiterOptions } from "./types.js";
import type { Waiting } from "./waiting.js";

const OPTIONS = ["algorithm", "maxKeys", "maxBytes", "onFull", "snapshot", "carry", "clock"];

/**
 * The hash gets a secret seed at this call: too soon for anyone to have flooded the table, and late
 * enough that a short script never loads Node's `crypto`, which takes longer than this package.
 */
const SEED_AT_CALL = 64;

/** How many policies are kept by their text, so that `withPolicy` on each request parses none. */
const KEPT_POLICIES = 256;

export class Table {
  readonly raw: RawTable;
  readonly timeSource: TimeSource;
  /** The one that it was made with. */
  readonly policy: Policy;
  /** Counts the times that policies have been released, after which their addresses are no good. */
  releases = 0;
  /** Set once a call with a text key and no options has nothing left to check or set up. */
  plainClock: SystemClock | undefined;
  waiting: Waiting | undefined;
  readonly #algorithm: unknown;
  #policies: Map<string, Policy> | undefined;
  #callsUntilSeed = SEED_AT_CALL;

  constructor(policy: string, options: LimiterOptions | undefined) {
    const given = checkOptions(options, OPTIONS);
    const {
      algorithm,
      maxKeys = 100_000,
      maxBytes = 32_000_000,
      onFull,
      snapshot,
      carry = false,
      clock,
    } = given;
    checkInteger(maxKeys, "maxKeys", undefined, 1);
    checkInteger(maxBytes, "maxBytes");
    checkCallback(clock, "clock");
    const denies = checkChoice(onFull, "onFull", ["evict", "deny"]) === 1;
    if (snapshot !== undefined && !isBytes(snapshot)) throw wrongType("snapshot", "a Uint8Array", snapshot);
    if (typeof carry !== "boolean") throw wrongType("carry", "a boolean", carry);
    this.#algorithm = algorithm;
    this.policy = new Policy(policy, algorithm);
    this.raw = ok(RawTable.create(this.policy.raw, maxKeys, maxBytes, denies, Math.random()));
    if (snapshot) ok(this.raw.restore(putBytes(snapshot), carry));
    this.timeSource = new TimeSource(clock, this.raw.time_ms());
  }

  /** Reads a policy, and makes ready for calls under it. */
  expect(text: string): Policy {
    this.#policies ??= new Map();
    const known = this.#policies.get(text);
    if (known) return known;
    const policy = new Policy(text, this.#algorithm);
    ok(this.raw.expect(policy.raw));
    if (this.#policies.size >= KEPT_POLICIES) {
      // Finalizers do not run in a busy loop of calls, nor in every Worker.
      for (const kept of this.#policies.values()) kept.release();
      this.#policies.clear();
      this.releases++;
    }
    this.#policies.set(text, policy);
    return policy;
  }

  /** Starts a call that can change the table, and returns its time argument. */
  begin(supplied: Call["now"]): number {
    if (this.#callsUntilSeed > 0 && --this.#callsUntilSeed === 0) this.#seed();
    return this.timeSource.put(supplied, true);
  }

  #seed(): void {
    try {
      const [high, low] = crypto.getRandomValues(new Uint32Array(2));
      this.raw.reseed(high, low);
      this.plainClock = this.timeSource.systemClock;
    } catch {
      // A Worker has no randomness at module scope.
      this.#callsUntilSeed = SEED_AT_CALL;
    }
  }
}
