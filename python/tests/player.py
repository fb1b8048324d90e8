"""Plays a conformance script through the public API: one answer for each line."""

import sys
from datetime import timedelta

from tickgate import Decision, Limiter


def read_cost(text):
    if ":" not in text:
        return int(text)
    return {unit: int(amount) for unit, amount in (part.split(":") for part in text.split(","))}


def read_duration(nanoseconds):
    return timedelta(microseconds=int(nanoseconds) // 1000)


def spell(decision):
    wait = decision.delay_ns if decision else decision.retry_after_ns
    verdict = "yes" if decision else "no"
    return f"{verdict} {decision.remaining} {'never' if wait is None else wait} {decision.reset_after_ns}"


class Player:
    limiter = None

    def answer(self, step):
        verb, _, rest = step.partition(" ")
        if verb == "same":
            left, _, right = rest.rpartition("\t")
            return "yes" if Limiter(left).policy == Limiter(right).policy else "no"
        if verb == "policy":
            self.limiter = None
            self.limiter = Limiter(rest)
            return "ok"
        if self.limiter is None:
            return "error"
        if verb == "set_policy":
            self.limiter.set_policy(rest)
            return "ok"
        if verb == "with_policy":
            self.limiter = self.limiter.with_policy(rest)
            return "ok"
        if verb == "carry":
            self.limiter = Limiter(rest, snapshot=self.limiter.snapshot(), carry=True)
            return "ok"
        now, key, *words = rest.split(" ")
        match verb, words:
            case (("check" | "peek" | "charge"), [cost]):
                arguments = {"cost": read_cost(cost)}
            case "reserve", [cost, max_wait]:
                arguments = {"cost": read_cost(cost), "max_wait": read_duration(max_wait)}
            case "refund", [cost, charged_at]:
                arguments = {"cost": read_cost(cost), "charged_at_ns": int(charged_at)}
            case "block", [duration]:
                arguments = {"duration": read_duration(duration)}
            case "reset", []:
                arguments = {}
            case _:
                return "error"
        decision = getattr(self.limiter, verb)(key, now_ns=int(now), **arguments)
        return spell(decision) if isinstance(decision, Decision) else "ok"


if __name__ == "__main__":
    player = Player()
    with open(sys.argv[1], encoding="utf-8", newline="\n") as script:
        for line in script:
            try:
                print(player.answer(line.removesuffix("\n")))
            except ValueError:
                print("error")
