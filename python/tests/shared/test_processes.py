"""Eight processes, Python and Node mixed, on one hot key."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from servers import Cluster

HERE = Path(__file__).parent
PYTHON = [sys.executable, HERE / "hammer.py"]
NODE = ["node", HERE.parents[2] / "wasm/test/shared/hammer.js"]
COMMANDS = [[*PYTHON, "blocking"], [*PYTHON, "asyncio"], [*NODE, "node-redis"], [*NODE, "ioredis"]] * 2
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
def test_exactly_the_limit_is_admitted(store, processes, policy, max_wait_days):
    job = {
        "policy": policy,
        "key": "zoë@example.com \ud800",
        "calls": CALLS,
        "maxWaitMs": max_wait_days * 86_400_000,
    }
    before = scripts_run(store)
    for process in processes:
        print(json.dumps(job), file=process.stdin, flush=True)
    assert sum(int(process.stdout.readline()) for process in processes) == 300
    assert scripts_run(store) - before <= 1.1 * 8 * CALLS
