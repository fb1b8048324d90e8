"""The memory of one key, as the growth of a fresh process."""

import subprocess
import sys

import psutil
from contenders import CONTENDERS, addresses

# The slower peers would take minutes over a million keys.
KEYS = {
    "`allow`, token_bucket": 1_000_000,
    "token-bucket": 1_000_000,
    "pyrate-limiter, GCRA": 100_000,
    "throttled-py, GCRA": 100_000,
    "limits, fixed window": 100_000,
}


def bytes_for_a_key(name):
    # With a limit of 1, no key is idle for an hour, so none can be dropped.
    run, process = CONTENDERS[name](1), psutil.Process()
    before = process.memory_info().rss
    run(addresses(KEYS[name]))
    return (process.memory_info().rss - before) / KEYS[name]


def report():
    sizes = {name: float(subprocess.check_output([sys.executable, __file__, name])) for name in KEYS}
    ours = next(iter(sizes.values()))
    print("Resident memory for each IPv4 text key, with any string that the library keeps.\n")
    print("| Library | Keys | Bytes a key | Times tickgate's |\n|---|--:|--:|--:|")
    for name, size in sizes.items():
        library = name.replace("`allow`", "tickgate")
        print(f"| {library} | {KEYS[name]:,} | {size:,.0f} | {size / ours:.1f} |")


if __name__ == "__main__":
    print(bytes_for_a_key(sys.argv[1]))
