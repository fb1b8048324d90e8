"""Prints a table: SqliteLimiter beside pyrate-limiter's SQLite bucket, with several processes on one key."""

import multiprocessing
import sqlite3
import statistics
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from pyrate_limiter import Duration, Limiter, Rate, SQLiteBucket

from tickgate.sqlite import SqliteLimiter

ROUNDS, SECONDS, LIMIT = 5, 0.5, 100_000_000


def ours(path):
    return SqliteLimiter(path, f"{LIMIT}/hour", scope="api").allow


def theirs(path):
    # The lock on a file is what its manual asks for with several processes.
    bucket = SQLiteBucket.init_from_file([Rate(LIMIT, Duration.HOUR)], db_path=path, use_file_lock=True)
    return Limiter(bucket).try_acquire


def work(make, path, together, results):
    allow, calls, admitted = make(path), 0, 0
    allow("user")
    together.wait()
    start = time.perf_counter()
    while time.perf_counter() - start < SECONDS:
        calls, admitted = calls + 1, admitted + allow("user")
    results.put((calls, admitted, time.perf_counter() - start))


def measure(make, processes):
    """Decisions a second. Each round has a new file."""
    context = multiprocessing.get_context("spawn")
    together, results = context.Barrier(processes), context.Queue()
    with tempfile.TemporaryDirectory() as folder:
        arguments = make, str(Path(folder, "limits.db")), together, results
        workers = [context.Process(target=work, args=arguments) for _ in range(processes)]
        for worker in workers:
            worker.start()
        calls, admitted, seconds = zip(*(results.get(timeout=60) for _ in workers), strict=True)
        for worker in workers:
            worker.join()
    assert admitted == calls
    return sum(calls) / max(seconds)


if __name__ == "__main__":
    print(f"\nSQLite {sqlite3.sqlite_version}, beside pyrate-limiter {version('pyrate-limiter')}:\n")
    print("| Processes | tickgate | Peer | Ratio |\n|--:|--:|--:|--:|")
    for processes in 1, 4:
        rounds = [[measure(make, processes) for make in (ours, theirs)] for _ in range(ROUNDS)]
        own, peer = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {processes} | {own:,.0f} | {peer:,.0f} | {own / peer:.1f} |", flush=True)
