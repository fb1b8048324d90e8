"""How fast `tickgate replay` and `tickgate suggest` read a combined access log, and in how much memory."""

import argparse
import json
import os
import platform
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tickgate

# By requests a second. In a quiet log, every line has a new time to parse.
CASES = {
    100: [
        ["replay", "10/s"],
        ["replay", "1000/day sliding_window"],
        ["replay", "10/s; 5M bytes/min"],
        ["replay", "60/min", "--compare"],
        ["suggest"],
    ],
    1: [["replay", "10/min"], ["suggest"]],
}
CLIENTS = 5000
# The least that a script could do: match each line, and decide nothing.
PEER = r"""
import re, sys
pattern = re.compile(r'(\S+) \S+ \S+ \[([^\]]+)\] "[^"]*" \d+ (\S+)')
for line in open(sys.argv[1]):
    pattern.match(line).groups()
"""


def write_log(path: Path, lines: int, rate: int) -> None:
    """A few clients send most of the requests, and one line in ten is up to 5 s out of order."""
    chance = random.Random(1).random
    with path.open("w") as log:
        for line in range(lines):
            second = 1_735_732_800 + line // rate - (int(chance() * 6) if chance() < 0.1 else 0)
            stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(second))
            client = int(chance() ** 4 * CLIENTS)
            log.write(
                f'10.0.{client // 256}.{client % 256} - - [{stamp}] "GET /items/{line % 997}?p=2 HTTP/1.1" '
                f'200 {int(chance() * 20_000)} "https://example.com/" "Mozilla/5.0 (X11; Linux x86_64)"\n'
            )


def measure(*arguments: str | Path) -> tuple[float, float, bytes]:
    """Seconds from start to exit, peak resident MB, and the output."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return (
        time.perf_counter() - start,
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
        output,
    )


def run(log: Path, lines: int, case: list[str]) -> tuple[float, float]:
    seconds, megabytes, output = measure("-m", "tickgate", case[0], log, *case[1:], "--json", "--strict")
    if any(item["admitted"] + item["denied"] != lines for item in json.loads(output)):
        sys.exit(f"{case} did not decide every line")
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=500_000)
    lines = parser.parse_args().lines
    print(f"tickgate {tickgate.__version__}, CPython {platform.python_version()}; whole process, best of 5\n")
    print(
        f"| Command | Requests a second | Lines read a second | Time, to `re.match` alone "
        f"| MB, {lines // 10:,} lines | MB, {lines:,} lines | Memory ratio |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short.log"), Path(folder, "long.log")
        for rate, cases in CASES.items():
            write_log(short, lines // 10, rate)
            write_log(long, lines, rate)
            for case in cases:
                _, less = run(short, lines // 10, case)
                rounds = [(run(long, lines, case), measure("-c", PEER, long)[0]) for _ in range(5)]
                (seconds, more), peer = map(min, zip(*rounds, strict=True))
                print(
                    f"| `{shlex.join(case)}` | {rate} | {round(lines / seconds, -3):,.0f} "
                    f"| {seconds / peer:.1f} | {less:.1f} | {more:.1f} | {more / less:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
