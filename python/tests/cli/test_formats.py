"""What servers, load balancers and CDNs write is read with no option."""

import gzip
import tracemalloc
from pathlib import Path

import pytest
from servers import CLIENTS, HEADERS, HTTP, LINES, log

from tickgate._cli.source import MAX_LINE

LOGS = Path(__file__).parent / "logs"


def counts(result):
    assert result.status == 0, result.err
    return result.items[0]["admitted"], result.items[0]["denied"]


@pytest.mark.parametrize("name", sorted({path.name for path in LOGS.iterdir()} - {"object-store.csv"}))
def test_a_short_log_of_two_clients(run, name):
    result = run("replay", LOGS / name, "1/min", "--json", "--strict")
    assert (counts(result), result.err) == ((2, 1), "")
    assert result.items[0]["most_denied"] == [{"key": "192.0.2.1", "denied": 1}]


@pytest.mark.parametrize("family", CLIENTS)
@pytest.mark.parametrize("server", LINES)
def test_the_client_the_time_and_the_bytes_are_found(replay, server, family):
    result = replay(log(server, CLIENTS[family]), "1/min", "1/s", "1400 bytes/min", "--json", "--strict")
    assert (counts(result), result.err) == ((2, 1), "")
    by_minute, by_second, size = result.items
    assert by_minute["most_denied"] == [{"key": CLIENTS[family][0], "denied": 1}]
    assert by_second["denied"] == 0
    assert size["rules"][0]["most_admitted"] == 1400


@pytest.mark.parametrize("server", HTTP)
def test_a_route_has_the_same_columns_in_every_format(replay, server):
    result = replay(log(server), "1/min", "--key", "method+path+status", "--json")
    assert result.items[0]["most_denied"] == [{"key": "POST /login 401", "denied": 2}]


@pytest.mark.parametrize("server", LINES)
def test_as_windows_saves_it(replay, server):
    saved = "\ufeff" + log(server).replace("\n", "\r\n\r\n")
    assert replay(saved, "1/min", "--json", "--strict").items == replay(log(server), "1/min", "--json").items


@pytest.mark.parametrize("server", LINES)
def test_a_servers_own_messages_are_skipped(replay, server):
    result = replay(f"Starting on port 80\n{log(server)}Stopping\n", "1/min", "--json")
    assert counts(result) == (2, 1) and result.items[0]["skipped_lines"] == 2


def test_iis_may_change_its_fields_when_it_restarts(replay):
    later = "#Fields: c-ip time date\n192.0.2.7 00:00:04 2025-01-01\n"
    assert counts(replay(log("IIS") + later, "1/min", "--json", "--strict")) == (2, 2)


def test_a_w3c_line_with_a_field_too_few_is_not_shifted(replay):
    short = log("IIS").splitlines()[-1].replace(" 443 ", " ")
    result = replay(log("IIS") + short, "1/min", "--json")
    assert counts(result) == (2, 1) and "line 8: has 15 fields where #Fields names 16" in result.err


def test_a_w3c_log_with_no_lines_is_an_error(replay):
    assert "found no requests" in replay(HEADERS["IIS"], "1/min").err


def test_where_leaves_out_an_applications_output(replay):
    content = log("Heroku") + "2025-01-01T00:00:04+00:00 app[web.1]: Listening\n" * 4
    assert replay(content, "1/min").status == 1
    result = replay(content, "1/min", "--where", "fwd=.", "--json", "--strict")
    assert (counts(result), result.err) == ((2, 1), "")


OWN = "".join(f"[4 Mar 2025 12:00:0{at}] {key} wants {at + 5}\r\n" for at, key in enumerate("aab"))
PATTERN = r"^\[(?P<time>.+)\] (?P<client>\S+) wants (?P<tokens>\d+)$"


def test_a_pattern_reads_any_other_format(replay):
    refused = replay(OWN, "1/min")
    assert refused.status == 1 and "--pattern" in refused.err
    result = replay(OWN + "bye\n", "10 tokens/h", "--pattern", PATTERN, "--json")
    assert counts(result) == (2, 1) and 'line 4: does not match --pattern: "bye"' in result.err
    assert result.items[0]["columns"] == {"time": "time", "key": "client", "cost": {"tokens": "tokens"}}


@pytest.mark.parametrize(
    ("pattern", "status", "message"),
    [
        ("(", 2, "not a regular expression"),
        (r"(\S+)", 2, "expected named groups"),
        (r"(?P<client>\S+)", 1, "name the time column with --time; there are: client"),
        (r"^(?P<time>\d+) (?P<client>\S+)", 1, "line 1: does not match --pattern"),
    ],
)
def test_a_wrong_pattern_names_its_fault(replay, pattern, status, message):
    result = replay(OWN, "1/min", "--pattern", pattern)
    assert (result.status, result.out) == (status, "") and message in result.err


def test_the_longest_line_is_read_and_one_more_character_is_refused(replay):
    line = log("virtual host").splitlines()[0] + " "
    assert counts(replay(log("virtual host") + line.ljust(MAX_LINE, "x") + "\r\n", "1/min", "--json")) == (
        2,
        2,
    )
    refused = replay(log("virtual host") + line.ljust(MAX_LINE + 1, "x") + "\r\n", "1/min")
    assert refused.status == 1 and "line 4 is too long; the limit is 1,000,000 characters" in refused.err


def test_a_huge_line_is_refused_before_it_is_unpacked(replay):
    # A gzip file may have many members. These hold a line of 700 MB.
    content = gzip.compress(b"time,key\n1,a\n") + gzip.compress(b"x" * 10**6) * 700
    tracemalloc.start()
    result = replay(content, "1/s")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.status == 1 and "line 3 is too long" in result.err
    assert peak < 20 * MAX_LINE
