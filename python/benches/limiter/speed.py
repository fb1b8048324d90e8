"""The time of one call, over 10,000 keys."""

import gc
import threading
import time

from contenders import CONTENDERS, PAIRS, addresses

KEYS = 10_000
ROUNDS = 12


def best_nanoseconds(limit, verdict):
    """The best round of each contender. Rounds are interleaved, so that noise meets all alike."""
    keys = list(addresses(KEYS))
    runs = {name: make(limit) for name, make in CONTENDERS.items()}
    best = dict.fromkeys(runs, float("inf"))
    for run in runs.values():
        run(keys)
    gc.freeze()
    for _ in range(ROUNDS):
        for name, run in runs.items():
            # limits sweeps its keys in a thread, which must not run on in another's round.
            for thread in set(threading.enumerate()) - {threading.current_thread()}:
                thread.join()
            # The others have pushed this one's keys out of the processor's caches.
            run(keys)
            # Processor time: on a busy machine, the peers' longer rounds are interrupted more.
            start = time.thread_time_ns()
            last = run(keys)
            best[name] = min(best[name], (time.thread_time_ns() - start) / KEYS)
            assert last == verdict, name
    return best


def report():
    admitted, denied = best_nanoseconds(2 * ROUNDS + 5, True), best_nanoseconds(1, False)
    print(f"Nanoseconds a call over {KEYS:,} string keys, with the loop; best of {ROUNDS} rounds.\n")
    print("| tickgate | Peer | Admitted | Peer's | Times as fast | Denied | Peer's | Times as fast |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for ours, peer in PAIRS:
        cells = (f"{ns[ours]:.0f} | {ns[peer]:,.0f} | {ns[peer] / ns[ours]:.1f}" for ns in (admitted, denied))
        print(f"| {ours} | {peer} | {' | '.join(cells)} |")
