"""Nothing that goes wrong between a client and Redis admits more, or leaves a key for ever."""

import subprocess
import sys

import pytest
import redis
from redis.backoff import NoBackoff
from servers import Server, until

from tickgate.redis import RedisLimiter


class Intercepted(redis.Redis):
    """Hands each fold to `on_fold` in place of sending it, and notes the last append."""

    on_fold = None

    def execute_command(self, *command, **options):
        is_fold = "\n=" in str(command[-1])
        if self.on_fold and is_fold:
            return self.on_fold(command)
        if command[0] == "EVALSHA" and not is_fold:
            self.last_append = command
        return super().execute_command(*command, **options)


@pytest.fixture
def intercepted(server):
    with Intercepted(host="127.0.0.1", port=server.port) as connected:
        yield connected


@pytest.fixture(autouse=True)
def every_key_expires(client, prefix):
    yield
    assert all(client.pttl(name) != -1 for name in client.scan_iter(f"{prefix}:*"))


def admitted(limiter, calls):
    return sum(limiter.allow() for _ in range(calls))


def lose_one_reply(proxy, to):
    lost = []

    def lose(request, reply):
        if not lost and to in request and not reply.startswith(b"-"):
            lost.append(reply)
            return True
        return False

    proxy.lose = lose
    return lost


def retrying(connect):
    return {"retry": connect.retry(NoBackoff(), 3), "retry_on_error": [redis.ConnectionError]}


def test_script_flush(connect, store, prefix):
    limiter, total = connect(store, "30/year"), 0
    with store.client() as client:
        for _ in range(6):
            total += admitted(limiter, 7)
            client.script_flush()
        assert total == 30
        assert [client.pttl(name) > 0 for name in client.scan_iter(f"{prefix}:*")] == [True]


@pytest.mark.parametrize("program", ["redis-server", "valkey-server"])
def test_a_restart_with_persistence(connect, program):
    with Server(program, persistent=True) as server, server.client() as client:
        limiter = connect(server, "30/year", retrying(connect))
        assert admitted(limiter, 20) == 20
        with server.stopped():
            pass
        assert [client.pttl(name) > 0 for name in client.scan_iter()] == [True]
        assert admitted(limiter, 20) == 10


def test_a_check_that_is_sent_twice_admits_one_less(connect, proxy):
    limiter = connect(proxy, "10/year", retrying(connect))
    lost = lose_one_reply(proxy, to=b"c1,0")
    assert admitted(limiter, 20) == 9
    assert lost


def test_a_refund_that_is_sent_twice_counts_once(connect, proxy):
    limiter = connect(proxy, "10/year", retrying(connect))
    at = limiter.check(cost=10).at_ns
    lost = lose_one_reply(proxy, to=b"r3,")
    assert limiter.refund(cost=3, charged_at_ns=at)
    assert lost
    assert admitted(limiter, 20) == 3


def test_a_first_call_that_is_a_refund_counts_once(connect, server):
    at = connect(server, "10/year").check(cost=10).at_ns
    limiter = connect(server, "10/year")
    assert limiter.refund(cost=3, charged_at_ns=at)
    assert admitted(limiter, 20) == 3


@pytest.mark.parametrize(
    "free", [lambda limiter: limiter.refund(cost=10, charged_at_ns=0), RedisLimiter.reset]
)
def test_a_repeat_that_comes_after_folds_does_nothing(intercepted, prefix, scope, free):
    limiter = RedisLimiter(intercepted, "10/year", scope=scope, prefix=prefix, timeout=30)
    assert admitted(limiter, 10) == 10
    free(limiter)
    repeat = intercepted.last_append
    assert all(limiter.allow(cost=0) for _ in range(40))
    assert admitted(limiter, 50) == 10
    intercepted.execute_command(*repeat)
    assert admitted(RedisLimiter(intercepted, "10/year", scope=scope, prefix=prefix, timeout=30), 10) == 0


DIES_BEFORE_ITS_FOLD = """
import os, signal, sys
from test_faults import Intercepted, RedisLimiter
client = Intercepted(host="127.0.0.1", port=int(sys.argv[1]))
client.on_fold = lambda command: os.kill(os.getpid(), signal.SIGKILL)
limiter = RedisLimiter(client, "30/year", prefix=sys.argv[2], timeout=30)
while True:
    limiter.allow()
"""


def test_a_client_killed_before_its_fold(server, client, prefix, request):
    arguments = [sys.executable, "-c", DIES_BEFORE_ITS_FOLD, str(server.port), prefix]
    assert subprocess.run(arguments, cwd=request.path.parent, timeout=60).returncode == -9
    (name,) = client.keys(f"{prefix}:*")
    assert client.get(name).count(b"c1,0") == 16
    assert client.pttl(name) > 0
    assert admitted(RedisLimiter(client, "30/year", prefix=prefix, timeout=30), 16) == 14
    assert b"c1,0" not in client.get(name)


def test_a_stale_fold_after_expiry(intercepted, client, prefix):
    limiter, folds = RedisLimiter(intercepted, "20/year", prefix=prefix, timeout=30), []
    intercepted.on_fold = folds.append
    assert admitted(limiter, 16) == 16
    (name,) = client.keys(f"{prefix}:*")
    client.pexpire(name, 1)
    until(lambda: not client.exists(name), "the key to expire")
    client.execute_command(*folds[0])
    assert not client.exists(name)
    assert admitted(limiter, 20) == 20
    client.execute_command(*folds[0])
    assert admitted(limiter, 10) == 0


def test_late_folds_keep_later_calls_and_their_expiry(intercepted, client, prefix):
    limiter, folds = RedisLimiter(intercepted, "40/day", prefix=prefix, timeout=30), []
    intercepted.on_fold = folds.append
    assert admitted(limiter, 35) == 35
    limiter.block(duration=100 * 86_400)
    assert [client.execute_command(*fold) for fold in reversed(folds)] == [1, 0]
    assert limiter.status()[0].used == 35
    assert limiter.check().reason == "closed"
    assert client.ttl(client.keys(f"{prefix}:*")[0]) > 100 * 86_400


@pytest.mark.parametrize("scope", [None])
def test_a_failed_fold_leaves_the_decision_standing(connect, proxy):
    limiter = connect(proxy, "20/year", {"retry": connect.retry(NoBackoff(), 0)})
    proxy.lose = lambda request, reply: b"KEEPTTL" in request
    assert admitted(limiter, 40) == 20


def test_a_scoped_client_killed_before_its_fold(server, client, prefix, request):
    program = DIES_BEFORE_ITS_FOLD.replace("prefix=", "scope='api', prefix=")
    arguments = [sys.executable, "-c", program, str(server.port), prefix]
    assert subprocess.run(arguments, cwd=request.path.parent, timeout=60).returncode == -9
    charged = client.get(f"{prefix}:api=").count(b"c1,0")
    limiter = RedisLimiter(client, "60/year", scope="api", prefix=prefix, timeout=30)
    assert admitted(limiter, 70) == 60 - charged < 55
    assert client.get(f"{prefix}:api=").count(b"c1,0") < 20


def test_a_scoped_fold_that_is_sent_twice_or_after_expiry_only_charges_its_call_again(
    intercepted, client, prefix
):
    limiter, folds = RedisLimiter(intercepted, "99/year", scope="api", prefix=prefix, timeout=30), []
    intercepted.on_fold = lambda command: folds.append(command) or client.execute_command(*command)
    assert admitted(limiter, 50) == 50
    for command in folds[0], folds[-1]:
        client.execute_command(*command)
    assert limiter.status()[0].used == 52
    client.delete(f"{prefix}:api=")
    client.execute_command(*folds[-1])
    assert admitted(limiter, 110) == 98


def test_scoped_calls_stand_when_the_fold_after_a_reset_fails(intercepted, prefix):
    def fail(command):
        raise redis.ConnectionError

    limiter = RedisLimiter(intercepted, "5/year", scope="api", prefix=prefix, timeout=30)
    intercepted.on_fold = fail
    assert admitted(limiter, 6) == 5
    assert limiter.reset()
    assert admitted(limiter, 6) == 5


def test_a_scoped_log_that_went_back_in_a_failover_is_read_afresh(client, prefix):
    limiter, other = (
        RedisLimiter(client, "9/year", scope="api", prefix=prefix, timeout=30) for _ in range(2)
    )
    assert admitted(limiter, 3) == 3
    replica = client.get(f"{prefix}:api=")
    assert admitted(limiter, 2) == 2
    client.set(f"{prefix}:api=", replica, keepttl=True)
    # The log is as long again, and as a rule to the byte.
    assert other.allow(cost=2)
    assert other.allow(cost=3)
    assert admitted(limiter, 5) == 1
