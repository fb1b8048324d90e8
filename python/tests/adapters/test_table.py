"""One table of cases, for every adapter of both languages under its real server."""

import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

LOGIN = "5/15min fixed_window lockout=1h"
ORIGIN = "https://app.example"
stores = pytest.mark.parametrize("store", [False, "scoped"], ids=["memory", "store"])


def call(name, **more):
    """A function of the site's, as an option."""
    return {"call": name, **more}


def statuses(server, count, **orders):
    return [server.get(**orders).status_code for _ in range(count)]


def limit_headers(reply):
    return {
        name: value for name, value in reply.headers.items() if "ratelimit" in name or name == "retry-after"
    }


def test_it_admits_with_headers_and_then_denies(server):
    server.build("2/hour")
    name = "route" if "route" in server.traits else "default"
    first, _, denied = server.get(), server.get(), server.get()
    assert first.json() == {"decision": [True, 1]}
    policy = f'"{name}";q=2;w=3600'
    assert limit_headers(first) == {"ratelimit-policy": policy, "ratelimit": f'"{name}";r=1;t=1800'}
    assert limit_headers(denied) == {
        "ratelimit-policy": policy,
        "ratelimit": f'"{name}";r=0;t=1800',
        "retry-after": "1800",
    }
    assert (denied.status_code, len(server.events("enter")), server.used()) == (429, 2, 2)


def test_the_key_is_the_users_or_else_the_trusted_address(server):
    server.build("9/hour", key=call("user"), cost=2, exempt=call("is_root"), trusted_proxies=1)
    server.get(user="alice")
    server.get(**{"forwarded-for": "6.6.6.6, ::ffff:192.0.2.1"})
    exempt = server.get(user="root")
    assert (exempt.json(), limit_headers(exempt)) == ({"decision": None}, {})
    assert [server.used(key) for key in ("alice", "192.0.2.1", "root")] == [2, 2, 0]


def test_the_handler_sees_the_limit_with_least_left(server):
    server.build("9/hour", "3/hour", {"limiter": "1/hour", "dry_run": True}, "5/hour")
    assert [server.get().json()["decision"] for _ in range(2)] == [[True, 2], [True, 1]]


def test_on_denied_gives_the_frameworks_own_response(server):
    server.build("1/hour", on_denied=call("custom"))
    _, denied = server.get(), server.get()
    assert (denied.status_code, denied.json(), denied.headers["Retry-After"]) == (503, {"wait": 3600}, "3600")
    assert len(server.events("enter")) == 1


@stores
def test_a_plan_changes_in_mid_day_and_usage_comes_along(server, store):
    server.build({"limiter": "2/day fixed_window", "store": store, "name": "plan"}, policy=call("plan"))
    assert statuses(server, 3) == [200, 200, 429]
    upgraded = server.get(plan="4/day fixed_window")
    assert (upgraded.json()["decision"], upgraded.headers["RateLimit-Policy"]) == (
        [True, 1],
        '"plan";q=4;w=86400',
    )
    assert statuses(server, 2, plan="4/day fixed_window") + statuses(server, 1) == [200, 429, 429]


def test_with_several_limits_a_policy_is_for_one(server):
    server.build({"limiter": "1/day", "policy": call("plan")}, "3/day")
    assert statuses(server, 4, plan="9/day") == [200, 200, 200, 429]


@pytest.mark.parametrize(
    "options",
    [{"policy": call("plan")}, {"policy": call("is_root")}]
    + [{name: call("fail")} for name in ("policy", "key", "cost")],
    ids=["bad text", "no text", "policy", "key", "cost"],
)
def test_a_function_that_fails_admits_nothing(server, options):
    server.build("5/hour", {"limiter": "5/hour", **options})
    assert server.get(plan="10/secnod").status_code == 500
    assert (server.events("enter"), server.used(limit=0), server.used(limit=1)) == ([], 0, 0)


@pytest.mark.parametrize("name", ["exempt", "on_denied"])
def test_a_function_that_fails_lifts_no_denial(server, name):
    server.build("0/hour", **{name: call("fail")})
    # Express and Fastify keep the status that a failed response had so far.
    assert server.get().status_code in (500, 429)
    assert server.events("enter") == []


@stores
def test_a_dry_run_charges_and_reports_but_denies_nobody(server, store):
    server.build(
        {"limiter": "1/day", "store": store, "name": "trial"}, dry_run=True, on_decision=call("record")
    )
    replies = [server.get(), server.get()]
    assert [(reply.json()["decision"], limit_headers(reply)) for reply in replies] == [
        ([True, 0], {}),
        ([False, 0], {}),
    ]
    assert server.events("decision") == [["trial", "127.0.0.1", allowed, True] for allowed in (True, False)]
    assert server.used() == 1


def test_a_dry_run_beside_a_real_limit(server):
    trial = {"limiter": "1/day", "name": "trial", "key": "all"}
    server.build(
        trial,
        {"limiter": "2/day", "name": "live", "dry_run": False},
        dry_run=True,
        on_decision=call("record"),
    )
    replies = [server.get() for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert {reply.headers["RateLimit-Policy"] for reply in replies} == {'"live";q=2;w=86400'}
    assert server.events("decision") == [
        record
        for trial, live in [(True, True), (False, True), (False, False)]
        for record in (["trial", "all", trial, True], ["live", "127.0.0.1", live, False])
    ]


def test_an_error_in_on_decision_is_logged_and_changes_no_verdict(server):
    server.build({"limiter": "1/day", "on_decision": call("fail")}, "9/day", on_decision=call("record"))
    assert statuses(server, 2) == [200, 429]
    assert (len(server.events("log")), len(server.events("decision"))) == (2, 2)


@stores
def test_only_failed_logins_count(server, store):
    server.build({"limiter": LOGIN, "store": store}, settle=call("failures"))
    assert statuses(server, 7) + statuses(server, 4, status=401) == [200] * 7 + [401] * 4
    # This one is booked as the fifth, which locks the key out until it is refunded.
    assert statuses(server, 1) + statuses(server, 2, status=401) == [200, 401, 429]
    assert int(server.get().headers["Retry-After"]) > 3500
    assert len(server.events("settle")) == 13


@stores
def test_of_40_parallel_wrong_passwords_5_get_in(server, store):
    server.build({"limiter": LOGIN, "store": store}, settle=call("failures"))
    with ThreadPoolExecutor(40) as threads:
        tries = [threads.submit(server.get, status=401, hold=True) for _ in range(40)]
        try:
            # No handler has answered yet, so all 40 were in flight before any status was known.
            server.until(lambda: sum(each.done() for each in tries) + len(server.events("enter")) == 40)
        finally:
            server.order("open")
    assert sorted(each.result().status_code for each in tries) == [401] * 5 + [429] * 35
    assert (len(server.events("enter")), server.used()) == (5, 5)


@pytest.mark.parametrize(
    ("cost", "used", "errors"), [(0, 0, 0), (25, 25, 0), ("null", 3, 0), (-1, 3, 1), ("{", 3, 1)]
)
def test_settle_refunds_charges_or_leaves_the_booking(server, cost, used, errors):
    server.build(
        "10/day fixed_window",
        {"limiter": "9/day", "settle": call("nothing")},
        cost=3,
        settle=call("real_cost"),
    )
    assert server.get(cost=cost).status_code == 200
    assert (server.used(), server.used(limit=1), len(server.events("log"))) == (used, 3, errors)


def test_a_dry_run_settles_only_what_it_booked(server):
    server.build("1/day sliding_log", dry_run=True, settle=call("failures"))
    assert statuses(server, 1) + statuses(server, 1, status=401) + statuses(server, 1) == [200, 401, 200]
    assert (server.events("settle"), server.used()) == ([[200], [401]], 1)


def test_if_the_handler_raises_the_booked_cost_stays(server):
    server.build("2/day", settle=call("failures"))
    assert statuses(server, 3, do="raise") == [500, 500, 429]
    assert server.events("settle") == []


@pytest.mark.parametrize(
    ("orders", "unless"),
    [
        ({"status": 503}, None),
        ({"status": 500}, "keeps any 500"),
        ({"status": 404, "do": "abort"}, "sees no abort"),
    ],
    ids=["503", "500", "abort"],
)
def test_an_error_that_the_handler_chooses_is_settled(server, orders, unless):
    server.build("2/day", settle=call("failures"))
    assert server.get(**orders).status_code == orders["status"]
    is_settled = unless not in server.traits
    server.until(lambda: server.used() == (0 if is_settled else 1))
    assert server.events("settle") == [[orders["status"]]] * is_settled


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_stream_is_not_held_back_and_is_settled_once(server, hangs_up):
    server.build("2/day", settle=call("failures"))
    is_settled = "sees no own response" not in server.traits
    with server.client.stream("GET", "/", headers={"x-do": "stream"}) as reply:
        lines = reply.iter_lines()
        assert next(lines) == "first"
        assert ("RateLimit" in reply.headers) == ("drops headers" not in server.traits)
        assert server.used() == (0 if is_settled else 1)
        if not hangs_up:
            server.order("open")
            assert list(lines) == ["last"]
    server.order("open")
    assert server.get(status=401).status_code == 401
    assert server.events("settle") == [[200]] * is_settled + [[401]]
    assert len(server.events("log")) == (not is_settled)


@pytest.mark.parametrize("resets", [False, True], ids=["close", "reset"])
def test_a_client_that_hangs_up_gets_no_more_tries(server, resets):
    server.build(LOGIN, key="alice", settle=call("failures"))
    for tries in range(1, 6):
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nx-status: 401\r\nx-hold: 1\r\n\r\n")
            server.until(lambda tries=tries: len(server.events("enter")) == tries)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
    assert server.get().status_code == 429
    server.order("open")
    assert statuses(server, 3) == [429] * 3
    assert {status for (status,) in server.events("settle")} <= {401}


@pytest.mark.unless("blocking")
def test_every_function_may_be_async(server):
    names = {"key": "user", "policy": "plan", "exempt": "is_root", "settle": "real_cost"}
    names |= {"on_decision": "record", "on_denied": "custom"}
    server.build("1/day", **{option: call(name, is_async=True) for option, name in names.items()})
    orders = {"user": "alice", "plan": "4/day fixed_window", "cost": 4}
    assert server.get(**orders).json()["decision"] == [True, 3]
    server.until(lambda: server.get(**orders).status_code == 503)
    assert [allowed for _, _, allowed, _ in server.events("decision")] == [True, False]


@pytest.mark.unless("no cors")
def test_inside_cors_a_preflight_is_free_and_a_browser_can_read_a_denial(server):
    exempt = {"exempt": call("is_preflight")} if "sees preflights" in server.traits else {}
    server.build("1/hour", cors=True, **exempt)
    preflight = server.client.options("/", headers={"Origin": ORIGIN, "Access-Control-Request-Method": "GET"})
    assert preflight.is_success
    first, denied = (server.client.get("/", headers={"Origin": ORIGIN}) for _ in range(2))
    if "outside cors" in server.traits:
        assert (first.status_code, "Access-Control-Allow-Origin" in first.headers) == (429, False)
        return
    assert (first.status_code, denied.status_code, denied.headers["Access-Control-Allow-Origin"]) == (
        200,
        429,
        ORIGIN,
    )
    exposed = denied.headers["Access-Control-Expose-Headers"].lower().replace(" ", "").split(",")
    assert sorted(exposed) == sorted(limit_headers(denied))


def test_a_mistake_fails_at_start_up(server):
    for limits, options, cause in [
        (["10/secnod"], {}, "secnod"),
        ([], {}, "at least one"),
        (["1/s"], {"limt": 5}, "limt"),
        ([{"limiter": "1/s", "exempt": call("is_root")}], {}, "exempt"),
        (["1/s"], {"dry_run": "false"}, "dryrun"),
        ([{"limiter": "1/s", "dry_run": 1}], {}, "dryrun"),
        (["1/s"], {"policy": "10/s"}, "policy must be a function"),
        (["1/s", "9/day"], {"policy": call("plan")}, "several limits"),
        ([{"limiter": "1/s", "store": "unscoped"}], {"policy": call("plan")}, "scope"),
        (["1/s"], {"settle": 0}, "settle"),
        (["1/s"], {"on_decision": True}, "ondecision"),
        (["1/s"], {"headers": "draft-7"}, "headers"),
    ]:
        assert cause in server.mistake(*limits, **options).lower().replace("_", "")
    server.build("1/s")
