"""Sends overload_app.py three times what it can serve, without a limit and then with "auto".

pip install fastapi uvicorn matplotlib
python examples/overload.py --plot overload.png
"""

import argparse
import asyncio
import os
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

CAPACITY = 100
# Clients hang up after this many seconds, though the server goes on with their work.
PATIENCE = 2
# The share of the run, and the load as a multiple of the capacity.
PHASES = (0.2, 0.7), (0.6, 3), (0.2, 0.7)


class Result(NamedTuple):
    sent_at: float
    # None if the client hung up.
    status: int | None
    latency: float


async def get(port: int) -> int:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        return int((await reader.read()).split()[1])
    finally:
        writer.close()


async def load(port: int, seconds: float) -> list[Result]:
    """Clients come at random, and do not slow down because the server has."""

    async def client(at: float) -> Result:
        try:
            return Result(at, await asyncio.wait_for(get(port), PATIENCE), time.monotonic() - start - at)
        except asyncio.TimeoutError:
            return Result(at, None, PATIENCE)

    await get(port)
    start, chance, clients, at, end = time.monotonic(), random.Random(1), [], 0.0, 0.0
    for share, multiple in PHASES:
        end += share * seconds
        while (at := at + chance.expovariate(multiple * CAPACITY)) < end:
            await asyncio.sleep(start + at - time.monotonic())
            clients.append(asyncio.create_task(client(at)))
    return await asyncio.gather(*clients)


def run(limit: str, seconds: float) -> list[Result]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "overload_app:app", "--log-level", "warning"]
        command += ["--fd", str(listener.fileno())]
        environment = os.environ | {"LIMIT": limit}
        server = subprocess.Popen(
            command, cwd=Path(__file__).parent, env=environment, pass_fds=[listener.fileno()]
        )
        try:
            return asyncio.run(load(listener.getsockname()[1], seconds))
        finally:
            # A graceful stop would wait for the backlog.
            server.kill()
            server.wait()


def latency(results: list[Result], share: float) -> float:
    """Of the requests that were not shed, in milliseconds. A hang-up counts as the client's patience."""
    times = sorted(each.latency for each in results if each.status != 503)
    return 1000 * times[int(share * len(times))] if times else float("nan")


def served(results: list[Result]) -> int:
    return sum(each.status == 200 for each in results)


def plot(runs: dict[str, list[Result]], seconds: int, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 4.8), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    edges = range(seconds + 1)
    for (name, results), colour in zip(runs.items(), ("#d55e00", "#0072b2"), strict=True):
        each_second = [[each for each in results if int(each.sent_at) == second] for second in edges[:-1]]
        style = {"baseline": None, "color": colour, "linewidth": 2}
        replies = Counter(int(each.sent_at + each.latency) for each in results if each.status == 200)
        top.stairs([replies[second] for second in edges[:-1]], edges, label=name, **style)
        bottom.stairs([latency(part, 0.99) for part in each_second], edges, **style)
    top.stairs(list(map(len, each_second)), edges, fill=True, color="0.9", zorder=0, label="Requests sent")
    top.set(ylabel="Replies in time, a second", ylim=(-8, None), xlim=(0, seconds))
    figure.legend(frameon=False, loc="outside upper center", ncols=3)
    bottom.set(ylabel="p99 latency, ms", xlabel="Seconds", ylim=(0, 2300))
    bottom.annotate("Clients hang up", (seconds / 2, 2060), ha="center", color="#d55e00")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=50, help="the length of each run")
    parser.add_argument("--plot", type=Path, help="draw goodput and latency in this file")
    options = parser.parse_args()
    runs = {"No limit": run("none", options.seconds), '"auto"': run("auto", options.seconds)}
    start, length = (share * options.seconds for share, _ in PHASES[:2])
    print("| At three times capacity | Served a second | Shed | Hung up | Median, ms | p99, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, results in runs.items():
        flood = [each for each in results if start <= each.sent_at < start + length]
        shed, lost = (sum(each.status == status for each in flood) / len(flood) for status in (503, None))
        times = f"{latency(flood, 0.5):.0f} | {latency(flood, 0.99):.0f}"
        print(f"| {name} | {served(flood) / length:.0f} | {shed:.0%} | {lost:.0%} | {times} |")
    if options.plot:
        plot(runs, options.seconds, options.plot)


if __name__ == "__main__":
    main()
