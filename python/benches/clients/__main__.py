"""500 jobs at once against loopback mocks, through real clients. Any arguments choose rows by their text."""

import itertools
import json
import os
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from server import LIMITS

JOBS = 500
HERE = Path(__file__).parent
NODE = ["node", HERE.parents[2] / "wasm/bench/clients.js"]
PYTHON = [sys.executable, HERE / "contenders.py"]
ALGORITHMS = ["token_bucket", "fixed_window", "sliding_window", "sliding_log", "sliding_counter"]

os.environ["no_proxy"] = "127.0.0.1"


class Row(NamedTuple):
    client: str
    pacer: str
    # The policy, as a multiple of the server's limit.
    times: float | None = None
    processes: int = 1
    unit: str = "requests"
    style: str | None = None

    def label(self):
        client = self.client + {"tokens": ", limited by tokens"}.get(self.unit, "")
        policy = {None: "None", 1: "The limit"}.get(self.times, f"{self.times}x")
        client += ", no figures" if self.style == "none" else ""
        return f"| {client} | {self.pacer} | {policy} | {self.processes} |"


def ours(client):
    return [Row(client, "tickgate"), Row(client, "tickgate", 2.5), Row(client, "tickgate", processes=2)]


def peers(client, limiter):
    return [
        Row(client, "its own retries"),
        Row(client, limiter, 1),
        Row(client, limiter, 2.5),
        Row(client, limiter, 1, 2),
    ]


ROWS = [
    *ours("openai"),
    *peers("openai", "aiolimiter"),
    *ours("anthropic"),
    Row("anthropic", "its own retries"),
    *(
        Row(client, pacer, times, unit="tokens")
        for client in ("openai", "anthropic")
        for pacer, times in [("tickgate", None), ("tickgate+cost", 2.5)]
    ),
    *ours("httpx"),
    Row("httpx", "tickgate+auto"),
    Row("httpx", "tickgate", style="none"),
    *ours("requests"),
    *ours("openai (Node)"),
    *peers("openai (Node)", "bottleneck"),
    *ours("anthropic (Node)"),
    *ours("fetch (Node)"),
]
run_numbers = itertools.count()


def score(origin, row, shape):
    run, name = f"{origin}/{next(run_numbers)}", row.client.split()[0]
    url = f"{run}/{shape}/{row.style or (name if name in ('openai', 'anthropic') else 'github')}/{row.unit}"
    rate = [] if row.times is None else [str(int(row.times * LIMITS[row.unit]))]
    command = [
        *(NODE if "Node" in row.client else PYTHON),
        name,
        row.pacer,
        url,
        str(JOBS // row.processes),
        *rate,
    ]
    clients = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        for _ in range(row.processes)
    ]
    for client in clients:
        client.stdout.readline()
    for client in clients:
        client.stdin.write(b"\n")
        client.stdin.close()
    if {client.wait() for client in clients} != {0}:
        sys.exit(f"{row} failed")
    with urllib.request.urlopen(f"{run}/score") as reply:
        result = json.load(reply)
    pace = f"{result['pace']:.0%}" if result["served"] == JOBS else "-"
    return f" {JOBS - result['served']} | {pace} | {result['refused']:.1%} |"


def table(origin, head, rows):
    """Each row is its label, and the two runs that fill it. They mostly wait, so they run side by side."""
    chosen = [row for row in rows if all(word in row[0] for word in sys.argv[1:])]
    if chosen:
        print(f"\n{head}\n{'|---' * (head.count('|') - 7)}{'|--:' * 6}|")
    with ThreadPoolExecutor(2) as threads:
        for label, runs in chosen:
            print(label + "".join(threads.map(lambda run: score(origin, *run), runs)), flush=True)


def main():
    server = subprocess.Popen([sys.executable, HERE / "server.py"], stdout=subprocess.PIPE, text=True)
    try:
        origin = f"http://127.0.0.1:{int(server.stdout.readline())}"
        head = "| Client | Paced by | Policy | Processes |"
        head += " Window: lost | Pace | Refused | Refill: lost | Pace | Refused |"
        table(origin, head, [(row.label(), [(row, "window"), (row, "refill")]) for row in ROWS])
        head = (
            "| Middleware | Client | draft-10: lost | Rate | Refused | x-ratelimit: lost | Rate | Refused |"
        )
        agreeing = [
            (
                f"| `{algorithm}` | {client} |",
                [
                    (Row(client, "tickgate", unit=algorithm, style=style), "own")
                    for style in ("draft-10", "x-ratelimit")
                ],
            )
            for algorithm in ALGORITHMS
            for client in ("httpx", "fetch (Node)")
        ]
        table(origin, head, agreeing)
    finally:
        server.terminate()
        server.wait()


main()
