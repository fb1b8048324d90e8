"""The table's cases for limits on work in flight."""

import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from test_table import call, limit_headers, statuses


def pool(limit, store=False, **terms):
    return {"limiter": {"limit": limit, **terms}, "store": store}


@contextmanager
def holding(server):
    """Starts requests whose handlers wait for the end of the block."""
    with ThreadPoolExecutor(40) as threads:
        try:
            yield lambda **orders: threads.submit(server.get, hold=True, **orders)
        finally:
            server.order("open")


@contextmanager
def hanging_up(server, order):
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(f"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n{order}\r\n\r\n".encode())
        yield client
        if "sees only resets" in server.traits:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", True, 0))


def check_that_5_of_40_get_in(server, store):
    server.build(pool(5, store), "100/day")
    with holding(server) as start:
        tries = [start() for _ in range(40)]
        server.until(lambda: sum(each.done() for each in tries) + len(server.events("enter")) == 40)
    replies = sorted((each.result() for each in tries), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [200] * 5 + [503] * 35
    assert (limit_headers(replies[-1]), "Service Unavailable" in replies[-1].text) == (
        {"retry-after": "1"},
        True,
    )
    assert server.used(limit=1) == 5
    server.until_slots(0)


def test_of_40_at_once_5_get_in_and_the_rest_are_charged_nothing(server):
    check_that_5_of_40_get_in(server, False)


@pytest.mark.unless("no redis")
def test_the_same_holds_for_leases(server):
    check_that_5_of_40_get_in(server, "scoped")


def test_a_key_at_its_own_limit_gets_429(server):
    server.build(pool(2, per_key=1), key=call("user"), on_decision=call("record"))
    with holding(server) as start:
        start(user="alice")
        server.until(lambda: server.events("enter"))
        denied = server.get(user="alice")
        assert (denied.status_code, limit_headers(denied)) == (429, {"retry-after": "1"})
        assert limit_headers(server.get(user="bob")) == {}
    decisions = [(key, allowed) for _, key, allowed, _ in server.events("decision")]
    assert decisions == [("alice", True), ("alice", False), ("bob", True)]


def test_a_greater_priority_takes_the_place_of_a_lower_one_in_the_queue(server):
    server.build(pool(1, queue=1), priority=call("rank"))
    with holding(server) as start:
        first = start()
        server.until_slots(1)
        low = start()
        server.until_slots(1, 1)
        high = start(rank=5)
        assert (low.result().status_code, server.get(rank=5).status_code) == (503, 503)
        assert server.get(rank='"high"').status_code == 500
    assert (first.result().status_code, high.result().status_code) == (200, 200)
    server.until_slots(0)


def test_a_request_waits_no_longer_than_queue_timeout_and_not_at_all_if_a_rate_denies_it(server):
    server.build({**pool(1, queue=5), "queue_timeout": 0.02}, "1/day", key=call("user"))
    with holding(server) as start:
        start(user="alice")
        server.until(lambda: server.events("enter"))
        assert [server.get(user=user).status_code for user in ("bob", "alice")] == [503, 429]
        server.until_slots(1)


def test_a_dry_run_sheds_nobody_and_on_denied_hears_of_a_refusal(server):
    server.build(pool(0, queue=5), dry_run=True, on_decision=call("record"))
    assert (server.get().status_code, server.events("decision")[0][2:]) == (200, [False, True])
    server.build(pool(0), on_denied=call("custom"))
    denied = server.get()
    assert (denied.status_code, denied.json(), denied.headers["Retry-After"]) == (503, {"wait": 1}, "1")


def test_the_slot_is_freed_however_the_handler_ends(server):
    server.build(pool(2))
    with holding(server) as start:
        start()
        for orders, status in [({}, 200), ({"do": "raise"}, 500), ({"do": "abort", "status": 404}, 404)]:
            # The one that is held shows a second release, which would take the count to 0.
            server.until_slots(1)
            assert server.get(**orders).status_code == status
        server.until_slots(1)
        server.client.head("/")
        server.until_slots(1)
    server.until_slots(0)


def test_a_stream_holds_its_slot_to_its_end(server):
    server.build(pool(1))
    with server.client.stream("GET", "/", headers={"x-do": "stream"}) as reply:
        lines = reply.iter_lines()
        assert (next(lines), server.get().status_code) == ("first", 503)
        server.order("open")
        assert list(lines) == ["last"]
    server.until_slots(0)


@pytest.mark.parametrize("order", ["x-hold: 1", "x-do: stream"])
def test_a_hang_up_leaks_no_slot(server, order):
    server.build(pool(1))
    with hanging_up(server, order) as client:
        server.until(lambda: server.events("enter"))
        if "stream" in order:
            client.recv(1)
    server.order("open")
    server.until_slots(0)


@pytest.mark.unless("sees no hang-up")
def test_a_client_that_hangs_up_in_the_queue_is_not_served(server):
    server.build(pool(1, queue=5), queue_timeout=60)
    with holding(server) as start:
        start()
        server.until_slots(1)
        with hanging_up(server, "x-user: alice"):
            server.until_slots(1, 1)
        server.until_slots(1, 0)
    server.until_slots(0)
    assert len(server.events("enter")) == 1


@pytest.mark.parametrize("orders", [{"do": "raise"}, {"do": "time out"}, {"status": 503}], ids=str)
def test_only_timeouts_and_503s_lower_an_automatic_limit(server, orders):
    server.build(pool("auto"))
    [at_first, *_] = server.order("slots", 0)
    statuses(server, 70, **orders)
    server.until_slots(0)
    teaches = orders.get("do") != "raise" and not ("do" in orders and "sees no timeout" in server.traits)
    [limit, *_] = server.order("slots", 0)
    assert limit < at_first if teaches else limit >= at_first


def test_an_option_of_the_wrong_kind_of_limit_fails_at_start_up(server):
    for limits, options, cause in [
        ([pool(1)], {"cost": 2}, "cost is for a rate"),
        ([{**pool(1), "settle": call("failures")}, "1/s"], {}, "settle is for a rate"),
        ([{"limiter": "1/s", "priority": 1}], {}, "priority is for a concurrencylimiter"),
        ([pool(1)], {"priority": "high"}, "priority must be"),
        ([pool(1)], {"queue_timeout": -1}, "queuetimeout"),
    ]:
        assert cause in server.mistake(*limits, **options).lower().replace("_", "")
    server.build("1/s")
