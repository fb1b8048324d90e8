"""What every transport does, over real connections. Waits pass on the API's virtual clock."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from api import CLIENTS, Api, clients

from tickgate import Limiter
from tickgate.sqlite import SqliteLimiter

BRIEFLY = {"timeout": 0.05}


@pytest.fixture
def api():
    with Api() as started:
        yield started


@pytest.fixture(params=CLIENTS)
def connect(request):
    with clients(request.param) as make:
        yield make


@pytest.fixture
def lax(api):
    """A limiter that only lends the transport its clock."""
    return Limiter("1000/s", clock=api.clock)


def seconds(api):
    return [int(seen.seconds) for seen in api.seen]


def test_a_policy_sets_the_pace_and_no_header_loosens_it(api, connect):
    api.answer = lambda _: (200, {"x-ratelimit-limit": 9000, "x-ratelimit-remaining": 8999})
    client = connect(Limiter("1/10s", clock=api.clock))
    assert [client.send(api.url).status_code for _ in range(3)] == [200] * 3
    assert seconds(api) == [0, 10, 20]


def test_it_waits_for_the_reset_when_nothing_is_left(api, connect, lax):
    api.replies = [(200, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 40})]
    client = connect(lax)
    client.send(api.url), client.send(api.url)
    assert seconds(api) == [0, 40]


def test_a_refused_call_is_sent_again_whole(api, connect, lax):
    api.replies = [(429, {"retry-after": 20}), (403, {"retry-after": 20})]
    assert connect(lax).send(api.url, "POST", b"order").status_code == 200
    assert [seen.body for seen in api.seen] == [b"order"] * 3
    assert 20 <= seconds(api)[1] <= 21 and 40 <= seconds(api)[2] <= 42


def test_the_last_refusal_goes_to_the_caller(api, connect, lax):
    api.answer = lambda _: (429, {})
    response = connect(lax, retries=2).send(api.url)
    assert (response.status_code, response.json(), len(api.seen)) == (429, {"id": "1"}, 3)


def test_a_streamed_body_is_never_sent_twice(api, connect, lax):
    api.replies = [(429, {"retry-after": 1})]
    assert connect(lax).send(api.url, "POST", [b"or", b"der"]).status_code == 429
    assert [seen.body for seen in api.seen] == [b"order"]


def test_a_call_that_may_have_taken_effect_is_never_sent_twice(api, connect, lax):
    client = connect(lax, concurrency=1)
    api.replies = [(503, {"retry-after": 1}), (0, {}), (503, {"retry-after": 1})]
    assert client.send(api.url, "POST", b"order").status_code == 503
    with pytest.raises(client.transport_error):
        client.send(api.url, "POST", b"order")
    assert client.send(api.url).status_code == 200
    assert [seen.method for seen in api.seen] == ["POST", "POST", "GET", "GET"]


def test_a_wait_above_the_bound_returns_the_refusal(api, connect, lax):
    api.answer = lambda _: (429, {"retry-after": 61})
    client = connect(lax, max_wait=60)
    assert [client.send(api.url).status_code for _ in range(2)] == [429, 429]
    assert seconds(api) == [0, 0]


def test_bad_headers_change_nothing(api, connect, lax):
    names = ["retry-after", "ratelimit", "x-ratelimit-remaining", "x-ratelimit-reset-tokens", "date"]
    api.replies = [(200, dict.fromkeys(names, value)) for value in ["-1", "\xff\xfe", "9" * 400, '";r=']]
    client = connect(lax)
    assert [client.send(api.url).status_code for _ in range(5)] == [200] * 5
    assert seconds(api) == [0] * 5


def test_each_redirect_is_paced_under_its_own_host(api, connect):
    limiter = Limiter("5/day", clock=api.clock)
    with Api() as other:
        api.replies = [(307, {"location": "/moved"}), (307, {"location": other.url})]
        assert connect(limiter, concurrency=1).send(api.url, "POST", b"order").status_code == 200
    assert other.seen[0].body == b"order"
    assert [limiter.status(host)[0].used for host in (api.host, other.host)] == [2, 1]


def test_key_and_cost_are_functions_of_the_request(api, connect):
    limiter = Limiter("9/day; 900 tokens/day", clock=api.clock)
    cost = {"tokens": 70, "output_tokens": 5}
    connect(limiter, key=lambda request: request.method, cost=lambda _: cost).send(api.url)
    assert [rule.used for rule in limiter.status("GET")] == [1, 70]
    with pytest.raises(ValueError, match="ever admit"):
        connect(limiter, cost=lambda _: {"tokens": 901}).send(api.url)
    assert len(api.seen) == 1


@pytest.mark.parametrize("end", ["read", "close"])
def test_a_streamed_response_holds_its_slot_until_it_ends(api, connect, end):
    client = connect(concurrency=1)
    response = client.send(api.url, stream=True)
    with pytest.raises(client.timeout_error, match="slot"):
        client.send(api.url, **BRIEFLY)
    with Api() as other:
        assert client.send(other.url).status_code == 200
    getattr(client, end)(response)
    assert client.send(api.url).status_code == 200


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("kind", ["requests", "httpx", "httpx2"])
def test_a_response_that_is_dropped_frees_its_slot(api, kind):
    with clients(kind) as connect:
        client = connect(concurrency=1)
        client.send(api.url, stream=True)
        gc.collect()
        assert client.send(api.url, timeout=30).status_code == 200


def test_a_timeout_reaches_a_call_that_is_waiting(api, connect):
    api.replies = [(429, {"retry-after": 100})]
    by_server, by_policy = connect(), connect("1/hour")
    assert by_server.send(api.url, timeout=30).status_code == 429
    assert by_policy.send(api.url).status_code == 200
    for client, cause in (by_server, "server's limit"), (by_policy, "rate limit"):
        with pytest.raises(client.timeout_error, match=cause):
            client.send(api.url, **BRIEFLY)
    assert len(api.seen) == 2


def test_retry_after_holds_whoever_shares_the_limiter(api, connect, tmp_path):
    ours, theirs = (SqliteLimiter(tmp_path / "db", "9/s", scope="api", timeout=30) for _ in range(2))
    api.replies = [(429, {"retry-after": 200})]
    assert connect(ours, retries=0).send(api.url).status_code == 429
    assert theirs.check(api.host).reason == "closed"


@pytest.mark.parametrize("concurrency", [3, "auto"])
def test_many_threads_keep_within_the_slots(api, connect, concurrency):
    slots = threading.Semaphore(3 if concurrency == 3 else 20)

    def answer(_):
        if not slots.acquire(blocking=False):
            return 500, {}
        threading.Event().wait(0.002)
        slots.release()
        return 200, {}

    api.answer, client = answer, connect(concurrency=concurrency)
    with ThreadPoolExecutor(20) as threads:
        assert {response.status_code for response in threads.map(client.send, [api.url] * 60)} == {200}


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"limits": "fast"}, ValueError, "fast"),
        ({"limits": 10}, TypeError, "limits"),
        ({"concurrency": 0}, ValueError, "concurrency"),
        ({"concurrency": "many"}, ValueError, "concurrency"),
        ({"concurrency": True}, TypeError, "concurrency"),
        ({"retries": -1}, ValueError, "retries"),
        ({"retries": 1.5}, TypeError, "retries"),
        ({"max_wait": -1}, ValueError, "max_wait"),
        ({"max_wait": float("nan")}, ValueError, "max_wait"),
        ({"key": 1.5}, TypeError, "key"),
        ({"cost": -1}, ValueError, "cost"),
        ({"cost": "1"}, TypeError, "cost"),
        ({"limits": "5/s", "cost": 6}, ValueError, "cost"),
        ({"limits": "5 tokens/s; 9/s", "cost": {"token": 1}}, ValueError, "token"),
        ({"limit": "5/s"}, TypeError, "limit"),
    ],
)
@pytest.mark.parametrize("kind", ["requests", "httpx"])
def test_a_bad_option_is_refused_at_once(kind, options, error, cause):
    with clients(kind) as connect, pytest.raises(error, match=cause):
        connect(**options)
