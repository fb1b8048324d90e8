// A limiter's `follow`: it looks at the key, and does what core/src/follow/journal.rs makes of a response.

import { Operation, RawJournal } from "#bindings";
import { checkInteger, checkKey, checkNanos, checkOptions, checkTime, ownKey } from "./arguments.js";
import type { Ask, Backend, MaybePromise } from "./backend.js";
import type { Call } from "./call.js";
import { Decision } from "./decision.js";
import { numbers, ok, putAmounts, putArgument, putKey, putText } from "./exchange.js";
import type { Amounts } from "./policy.js";
import { responseLines } from "./response-lines.js";
import type { FollowOptions } from "./types.js";

const OPTIONS = ["status", "headers", "chargedAtNs", "now", "nowNs"];

/** The admissions of one limiter's `acquire`, through all its handles. */
export class Journal {
  #raw: RawJournal | undefined;

  note({ key, policy, amounts }: Ask, { atNs }: Decision): void {
    const [raw, source] = [this.#open(), policy.raw];
    putArgument(atNs ?? 0n);
    ok(raw.note(source, putKey(key), putAmounts(amounts)));
  }

  /** Gives false if a store failed. */
  follow(backend: Backend, given: unknown, options: FollowOptions): MaybePromise<boolean> {
    const key = ownKey(checkKey(given));
    const { status, headers, chargedAtNs, now: nowMs, nowNs } = checkOptions(options, OPTIONS);
    const [code, now] = [checkInteger(status, "status", 999, 100), checkTime(nowMs, nowNs)];
    const lines = responseLines(headers as FollowOptions["headers"]);
    const chargedAt = chargedAtNs == null ? undefined : checkNanos(chargedAtNs, "chargedAtNs");
    const [raw, { policy }] = [this.#open(), backend];
    const start = <T>(operation: Operation, amounts: Amounts, argument: Call["argument"] = 0) =>
      backend.apply<T>({ operation, key, policy, amounts, argument, now });
    const asCost = (amounts: number[]) => (policy.unitCount === 1 ? amounts[0] : amounts);
    const mark = raw.mark();

    const correct = (peeked: Decision): unknown[] => {
      const source = policy.raw;
      raw.select(putKey(key));
      const length = putText(lines);
      Decision.put(peeked);
      putArgument(chargedAt ?? 0n);
      ok(raw.correct(source, mark, code, length, chargedAt !== undefined, Date.now()));
      const [blockMs, ...charge] = numbers().subarray(0, 1 + policy.unitCount);
      // Processes that all charged the same difference would put the key into debt. A check stops at nothing left.
      const charging = backend.isRemote ? Operation.Reserve : Operation.Charge;
      return [
        peeked,
        !charge.some(Boolean) || start(charging, asCost(charge)),
        blockMs === 0 || start(Operation.Block, 0, blockMs),
      ];
    };
    const hasFailed = (result: unknown) =>
      result === false || (result instanceof Decision && result.degraded);
    const peeked = start<Decision>(Operation.Peek, asCost(policy.units.map(() => 0)));
    if (peeked instanceof Decision) return !correct(peeked).some(hasFailed);
    return peeked.then(async (decision) => !(await Promise.all(correct(decision))).some(hasFailed));
  }

  #open(): RawJournal {
    this.#raw ??= ok(RawJournal.create());
    return this.#raw;
  }
}
