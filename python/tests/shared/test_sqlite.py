"""SqliteLimiter, in one process and in many."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from fastapi import FastAPI
from servers import until
from test_calls import POLICY, check_against_a_local_limiter
from test_serving import statuses

from tickgate.asgi import RateLimitMiddleware
from tickgate.sqlite import SqliteLimiter, StoredValueError, StoreError

FIXTURES = Path(__file__).parents[3] / "core/tests/fixtures"

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "zoë's limits?.db"


@pytest.fixture
def limit(path):
    return partial(SqliteLimiter, path, scope="api", timeout=30)


@pytest.fixture
def file(path):
    """Another program's connection."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as opened:
        yield opened


def admitted(limiter, calls, key=""):
    return sum(limiter.allow(key) for _ in range(calls))


def test_every_call_agrees_with_a_local_limiter(limit, scope):
    check_against_a_local_limiter(limit(POLICY, scope=scope))


def test_a_scope_shares_usage_and_blocks_and_no_other_does(limit):
    free = limit("3/year")
    assert admitted(free, 5) == 3
    assert admitted(free.with_policy("5/year"), 5) == 2
    free.block("banned", 60)
    assert limit("9/s").check("banned").reason == "closed"
    others = [limit("3/year", scope="other"), limit("3/year", scope=None), limit("4/year", scope=None)]
    assert [admitted(other, 5) for other in others] == [3, 3, 4]
    with pytest.raises(ValueError, match="scope"):
        others[1].set_policy("1/s")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_admits_exactly_the_limit_with_default_options(path, method):
    limiter = SqliteLimiter(path, "1/year", scope="api")
    limiter.set_policy("700/year")
    assert limiter.allow()
    with multiprocessing.get_context(method).Pool(6) as pool:
        assert sum(pool.map(limiter.allow, ["key"] * 1500, chunksize=50)) == 700


def test_a_copy_keeps_its_file_and_options(limit, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    limiter = SqliteLimiter(path.name, "2/year", prefix="own", algorithm="sliding_log", on_failure="local")
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(limiter))
    assert repr(copy) == repr(limiter)
    assert [each.allow() for each in (limiter, copy, limiter)] == [True, True, False]


def test_forked_children_share_the_limit_of_a_parent_that_goes_on_using_it(limit):
    limiter, children = limit("200/year"), []
    total = admitted(limiter, 10)
    for _ in range(4):
        if (child := os.fork()) == 0:
            count = 255
            try:
                count = admitted(limiter, 60)
            finally:
                os._exit(count)
        children.append(child)
        total += admitted(limiter, 10)
    assert total + sum(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children) == 200


def test_a_thousand_tasks_and_many_threads_admit_exactly_the_limit(path):
    limiter = SqliteLimiter(path, "5/year", scope="api", on_failure="allow")

    async def tasks():
        return await asyncio.gather(*(limiter.check_async(call % 100) for call in range(1000)))

    with ThreadPoolExecutor(100) as threads:
        from_threads = threads.map(limiter.check, [call % 100 for call in range(1000)])
        decisions = [*asyncio.run(tasks()), *from_threads]
    assert (sum(map(bool, decisions)), any(decision.degraded for decision in decisions)) == (500, False)


WRITES_UNTIL_KILLED = """
import os, sys
sys.modules["redis"] = None
from tickgate.sqlite import SqliteLimiter
limiter = SqliteLimiter(sys.argv[1], "1000000/100 years fixed_window", scope="api", timeout=30)
while limiter.allow():
    os.write(1, b".")
"""


def test_a_kill_at_any_point_loses_no_admission(limit, path, file):
    seen, command = 0, [sys.executable, "-c", WRITES_UNTIL_KILLED, path]
    for kills in range(3, 19, 3):
        children = [subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) for _ in range(3)]
        for child in children:
            with child:
                seen += sum(len(child.stdout.read(1)) for _ in range(kills * 7))
                child.kill()
                seen += len(child.stdout.readall())
            assert child.returncode == -9
        # Each may have died between a charge and its word of it.
        assert seen <= limit("1000000/100 years fixed_window").status()[0].used <= seen + kills
    assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_idle_keys_are_deleted_as_new_ones_come_and_no_others(limit, file, monkeypatch):
    limiter, now_ns = limit("1/minute"), time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now_ns)
    limiter.block("banned", 86_400)
    for hour in range(3):
        assert all(limiter.allow(f"{hour}-{key}") for key in range(100))
        assert file.execute("SELECT count(*) FROM tickgate").fetchall() == [(101,)]
        now_ns += 3600 * 10**9
    assert limiter.check("banned").reason == "closed"


def largest_wal(limiter, path, writer):
    sizes = []
    for key in range(3000):
        assert limiter.allow(f"{writer}-{key}")
        sizes.append(Path(f"{path}-wal").stat().st_size)
    return max(sizes)


def test_the_write_ahead_log_stays_small_while_processes_never_stop_writing(limit, path):
    with multiprocessing.get_context("fork").Pool(4) as pool:
        # They write about 100 MB.
        assert max(pool.map(partial(largest_wal, limit("1/year"), path), range(4))) < 30_000_000


def test_a_clock_that_steps_back_an_hour_leaves_the_rate_as_it_was(limit, monkeypatch):
    limiter, now_ns = limit("5/s"), time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now_ns)
    assert admitted(limiter, 9) == 5
    now_ns -= 3600 * 10**9
    assert limiter.check().retry_after == 0.2
    now_ns += 10**9
    assert admitted(limiter, 9) == 5


def test_denials_and_reads_write_nothing_and_need_no_lock(limit, file):
    limiter = limit("1/year", timeout=5)
    assert limiter.allow()
    file.execute("BEGIN IMMEDIATE")
    assert admitted(limiter, 20) == 0
    assert limiter.peek("new")
    assert limiter.status()[0].used == 1


@pytest.mark.parametrize(("choice", "verdicts"), [("allow", "YYY"), ("deny", "NNN"), ("local", "YYN")])
def test_a_file_that_stays_locked_gets_the_choice_until_it_is_free(limit, file, choice, verdicts):
    errors = []
    limiter = limit("2/year", timeout=0.1, on_failure=choice, on_error=errors.append)
    file.execute("BEGIN IMMEDIATE")
    decisions = [limiter.check(), asyncio.run(limiter.check_async()), limiter.check()]
    assert [("NY"[each.allowed], each.degraded) for each in decisions] == [(each, True) for each in verdicts]
    assert ["database is locked" in str(error) for error in errors] == [True] * 3
    with pytest.raises(StoreError, match="locked"):
        limit("2/year", timeout=0.1).check()
    file.execute("ROLLBACK")
    until(lambda: not limiter.peek().degraded, "the limiter to recover")


def test_a_locked_file_does_not_block_an_event_loop(limit, file):
    app = FastAPI()
    app.get("/")(lambda: "hello")
    app.add_middleware(RateLimitMiddleware, limits=(limiter := limit("2/year")))

    async def main():
        file.execute("BEGIN IMMEDIATE")
        calls = asyncio.gather(statuses(app, 3), limiter.allow_async("a"), limiter.acquire_async("b"))
        await asyncio.sleep(0.1)
        assert not calls.done()
        # Only this loop can end the lock.
        file.execute("ROLLBACK")
        return await calls

    assert asyncio.run(main())[:2] == [[200, 200, 429], True]


def test_a_file_that_others_keep_busy_is_no_outage(limit, file):
    limiter = limit("1/year", timeout=0.5, on_failure="allow")
    assert limiter.allow("first")
    file.execute("CREATE TABLE other (number)")
    file.execute("BEGIN IMMEDIATE")

    def hog():
        for _ in range(50):
            time.sleep(0.02)
            file.executescript("INSERT INTO other VALUES (1); BEGIN IMMEDIATE")
        file.execute("ROLLBACK")

    (thread := threading.Thread(target=hog)).start()
    assert not limiter.check().degraded
    thread.join()


@pytest.mark.parametrize(
    ("cause", "log"),
    [
        ("not written by tickgate", "42"),
        ("not written by tickgate", "x'ff00'"),
        ("another format version", "replace(log, 'tickgate/2', 'tickgate/3')"),
        ("damaged", "replace(log, '=VEtH', '=VEtI')"),
        ("damaged", "substr(log, 1, 30)"),
    ],
)
def test_a_foreign_or_damaged_value_is_left_alone(limit, file, cause, log):
    limiter = limit("9/day", on_failure="allow")
    limiter.check("alice")
    rows = file.execute(f"UPDATE tickgate SET log = {log} RETURNING *").fetchall()
    for call in limiter.check, limiter.peek, limiter.reset:
        with pytest.raises(StoredValueError, match=f"tickgate:api=alice.*{cause}"):
            call("alice")
    assert file.execute("SELECT * FROM tickgate").fetchall() == rows


def test_a_path_that_cannot_be_used_fails_at_once_whatever_the_choice(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("not a database, but long enough to be read as one\n" * 9)
    for bad, cause in [
        (tmp_path / "no/limits.db", "unable to open"),
        (tmp_path, "unable to open"),
        (notes, "not a database"),
    ]:
        with pytest.raises(StoreError, match=f"{bad.name}.*{cause}"):
            SqliteLimiter(bad, "1/s", on_failure="allow")
    assert notes.read_text().startswith("not a database")
    for private in "", ":memory:":
        with pytest.raises(ValueError, match="share"):
            SqliteLimiter(private, "1/s")
    with pytest.raises(ValueError, match="fortnight"):
        SqliteLimiter(tmp_path / "limits.db", "1/fortnight")
    assert list(tmp_path.iterdir()) == [notes]


def test_a_released_file_opens(limit, path):
    fixture = json.loads((FIXTURES / "redis-v2.json").read_text())
    shutil.copy(FIXTURES / "sqlite-v1.db", path)
    status = limit(fixture["policy"]).status(fixture["key"], now_ns=int(fixture["nowNs"]))
    assert [rule.used for rule in status] == fixture["used"]
