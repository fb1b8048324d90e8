"""The key is the client, or the run says why it may not be."""

import json
from pathlib import Path

import pytest
from servers import log

from tickgate._cli.addresses import address_of

A, B, PROXY = "192.0.2.1", "192.0.2.7", "10.0.0.2"


def records(**columns):
    """Three lines. A tuple is a column's three values."""
    columns = {name: value if isinstance(value, tuple) else (value,) * 3 for name, value in columns.items()}
    rows = enumerate(zip(*columns.values(), strict=True), 1_735_689_601)
    return "".join(json.dumps({"ts": ts, **dict(zip(columns, row, strict=True))}) + "\n" for ts, row in rows)


def judged(replay, content, *options):
    result = replay(content, "1/min", "--json", *options)
    assert result.status == 0, result.err
    return result.items[0]["columns"]["key"], result.items[0]["denied"], result.err


@pytest.mark.parametrize("name", ["src_ip", "c-ip", "peerAddress", "source_ip", "xff", "visitor", "from"])
@pytest.mark.parametrize("other", [{"host": "shop.test"}, {"user": ""}, {"user_id": "-"}, {"api_key": None}])
def test_an_address_wins_over_the_host_and_over_an_empty_column(replay, name, other):
    assert judged(replay, records(**other, **{name: (A, A, B)})) == (name, 1, "")


def test_a_host_that_holds_the_clients_is_still_the_key(replay):
    assert judged(replay, records(host=("a.test", "a.test", "b.test"))) == ("host", 1, "")


def test_a_host_that_never_varies_is_doubted(replay):
    assert "may be the site and not the client" in judged(replay, records(host="shop.test"))[2]


def test_a_host_that_stands_in_for_an_empty_address_is_doubted(replay):
    content = log("Envoy", ("-", "-")).replace("shop.test", "blog.test", 1)
    assert '"vhost", which may be the site' in judged(replay, content)[2]


@pytest.mark.parametrize(("start", "rival"), [(f"shop.test {A} -", "ident"), (f"{A} shop.test - -", "vhost")])
def test_a_site_where_the_client_belongs_is_doubted(replay, start, rival):
    line = f'{start} [01/Jan/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5\n'
    assert f'"{rival}" could be it' in judged(replay, line * 2)[2]


def test_a_servers_address_is_no_key(replay):
    key, _, warning = judged(replay, records(upstream_addr=(A, A, B)))
    assert key is None and "all requests share one key" in warning


@pytest.mark.parametrize(
    ("text", "address"),
    [
        (f"{A}:50001", A),
        (f"::ffff:{A}:80", f"::ffff:{A}"),
        ("[2001:db8::1]:80", "2001:db8::1"),
        ("2001:db8::1:50001", "2001:db8::1"),
        ("2001:db8:0:0:0:0:0:1:80", "2001:db8:0:0:0:0:0:1"),
        ("2001:db8::1:80", "2001:db8::1:80"),
        (f"{A}:50001, {PROXY}", A),
        ("team:42", "team:42"),
    ],
)
def test_an_address_loses_its_port_and_nothing_else(text, address):
    assert address_of(text) == address


def test_a_column_called_key_is_compared_whole_and_says_so(replay):
    _, denied, warning = judged(replay, records(key=(f"{A}:1", f"{A}:2", f"{B}:3")))
    assert denied == 0 and f'"{A}:1" are compared whole' in warning


def test_two_columns_that_could_be_the_key_are_both_named(replay):
    content = (Path(__file__).parent / "logs/object-store.csv").read_text()
    key, denied, warning = judged(replay, content)
    assert (key, denied) == ("key", 0) and '"key"' in warning and '"remote_ip"' in warning
    assert judged(replay, content, "--key", "remote_ip") == ("remote_ip", 1, "")


@pytest.mark.parametrize(
    ("line", "rival"), [("shop.test {ip} - jo{n}", "user"), ("203.0.113.{n} {ip} - -", "vhost")]
)
def test_an_access_log_may_have_a_second_key_too(replay, line, rival):
    rest = ' [01/Jan/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5\n'
    content = "".join(line.format(ip=ip, n=n) + rest for n, ip in enumerate((A, A, B)))
    key, denied, warning = judged(replay, content)
    assert (key, denied) == ("client", 1) and f'"{rival}" could be it' in warning


BEHIND_A_PROXY = {
    "nginx": "".join(
        f'{PROXY} - - [01/Jan/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8" "{ip}"\n'
        for ip in (A, A, B)
    ),
    "no quotes": "".join(
        f'{PROXY} - - [01/Jan/2025:00:00:01 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8" {ip}\n'
        for ip in (A, A, B)
    ),
    "json": records(remote_addr=PROXY, http_x_forwarded_for=(A, A, B)),
    "two proxies": records(remote_addr=(PROXY, "10.0.0.3", PROXY), xff=(A, A, B)),
    "caddy": records(
        request=tuple({"client_ip": PROXY, "headers": {"Cf-Connecting-Ip": [ip]}} for ip in (A, A, B))
    ),
    "haproxy": "".join(
        line.replace(' "POST', f' {{shop.test|{ip}}} "POST') + "\n"
        for line, ip in zip(log("HAProxy", (PROXY, PROXY)).splitlines(), (A, A, B), strict=True)
    ),
}


@pytest.mark.parametrize("name", BEHIND_A_PROXY)
def test_a_proxys_address_is_doubted_and_the_advice_works(replay, name):
    key, _, warning = judged(replay, BEHIND_A_PROXY[name])
    assert f'"{PROXY}" in "{key}", while their forwarded address varies' in warning
    forwarded = warning.split()[-1]
    assert judged(replay, BEHIND_A_PROXY[name], "--key", forwarded) == (forwarded, 1, "")
    assert judged(replay, BEHIND_A_PROXY[name], "--key", key)[2] == ""


def test_a_forwarded_address_that_agrees_raises_no_doubt(replay):
    assert judged(replay, records(remote_addr=(A, A, B), xff=(A, "-", B))) == ("remote_addr", 1, "")


@pytest.mark.parametrize("last", ['"0.00{}"', "198.51.100.{}:80"])
def test_a_duration_or_an_upstream_server_is_no_forwarded_address(replay, last):
    lines = log("virtual host").splitlines()
    content = "".join(f"{line} {last.format(number)}\n" for number, line in enumerate(lines))
    assert judged(replay, content) == ("client", 1, "")


def test_a_list_of_addresses_gives_its_first_and_says_so(replay):
    _, denied, warning = judged(replay, records(fwd=(f"{A}, {PROXY}", A, f"{B},{PROXY}")))
    assert denied == 1 and "a client can forge that one" in warning


def test_requests_with_a_dash_for_a_key_are_counted(replay):
    assert '2 requests had "-" for a key' in judged(replay, records(user=("-", "-", "jo")))[2]


def test_json_names_the_columns_of_each_policy(replay):
    result = replay(log("IIS"), "1/min", "1k bytes/min", "--json")
    assert [item["columns"] for item in result.items] == [
        {"time": "date+time", "key": "c-ip", "cost": {}},
        {"time": "date+time", "key": "c-ip", "cost": {"bytes": "sc-bytes"}},
    ]
