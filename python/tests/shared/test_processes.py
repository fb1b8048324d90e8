"""Eight processes, Python, Node and Rust mixed, on one hot key."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from servers import Cluster

HERE = Path(__file__).parent
PYTHON = [sys.executable, HERE / "hammer.py"]
NODE = ["node", HERE.parents[2] / "wasm/test/shared/hammer.js"]
RUST = [os.environ["TICKGATE_PEER"], "hammer"]
COMMANDS = [
    [*PYTHON, "asyncio"],
    [*NODE, "node-redis"],
    *[[*PYTHON, "blocking"], [*NODE, "ioredis"], RUST] * 2,
]
CALLS = 70


@pytest.fixture(scope="module")
def processes(store):
    arguments = [str(store.port), "cluster" if isinstance(store, Cluster) else "single", "mixed"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        started = [
            stack.enter_context(subprocess.Popen([*command, *arguments], **pipes)) for command in COMMANDS
        ]
        assert [process.stdout.readline() for process in started] == ["ready\n"] * 8
        yield started


def scripts_run(store):
    total = 0
    for node in getattr(store, "nodes", [store]):
        with node.client() as client:
            total += sum(
                stats["calls"] for name, stats in client.info("commandstats").items() if "eval" in name
            )
    return total


def admitted(processes, policies, scope, max_wait_days=0):
    job = {
        "scope": scope,
        "key": "zoë@example.com \ud800",
        "calls": CALLS,
        "maxWaitMs": max_wait_days * 86_400_000,
    }
    for process, policy in zip(processes, policies, strict=True):
        print(json.dumps({**job, "policy": policy}), file=process.stdin, flush=True)
    return sum(int(process.stdout.readline()) for process in processes)


# The limit is more than the processes of one language ask for.
@pytest.mark.parametrize(
    ("policy", "max_wait_days"),
    [
        ("300/year token_bucket", 0),
        # It admits one call at a time, so here the limit is what it books.
        ("300/300 days leaky_bucket", 299.5),
        ("300/year fixed_window", 0),
        ("300/year sliding_window", 0),
        ("300/year sliding_log", 0),
        ("300/year sliding_counter", 0),
        ("400/year; 300/year sliding_window strict; 350/year sliding_log", 0),
    ],
)
def test_exactly_the_limit_is_admitted(store, processes, scope, policy, max_wait_days):
    before = scripts_run(store)
    assert admitted(processes, [policy] * 8, scope and policy, max_wait_days) == 300
    assert scripts_run(store) - before <= 1.1 * 8 * CALLS


@pytest.mark.parametrize("algorithm", ["token_bucket", "fixed_window", "sliding_log"])
def test_a_rolling_change_of_limit_admits_the_higher_one_once(processes, algorithm):
    old, new, lower = (f"{limit}/year {algorithm}" for limit in (100, 160, 130))
    assert admitted(processes, [old] * 8, algorithm) == 100
    counts = [admitted(processes, [new] * done + [old] * (8 - done), algorithm) for done in range(1, 9)]
    assert counts == [60] + [0] * 7
    assert admitted(processes, [lower, old] * 4, algorithm) == 0
    assert admitted(processes, [f"400/year {algorithm}", new] * 4, algorithm) == 240
