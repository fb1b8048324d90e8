"""Files as people have them give the result of a clean one, or a message with the line and the cause."""

import gzip
import json
from datetime import datetime, timedelta, timezone

import pytest

from tickgate._cli.values import read_cost, time_reader

NOON = 1_735_732_800
V6 = "2001:db8::1"
ROWS = [(0, "a", 600), (1, V6, 0), (2, "a", 600), (3, "a", 300), (4, V6, 1001), (60, "a", 600), (61, "a", 1)]
POLICIES = ("2/min sliding_log", "1000 bytes/min sliding_log", "--json")


def at(second, hours=0):
    return datetime.fromtimestamp(NOON + second, timezone(timedelta(hours=hours)))


def table(header="time,key,bytes", row="{},{},{}", time=lambda second: NOON + second):
    return "".join(f"{line}\n" for line in [header, *(row.format(time(t), *rest) for t, *rest in ROWS)])


def log(line='{} - - [{}] "GET /a?b HTTP/1.1" 200 {}', hours=lambda second: 0):
    stamps = (at(t, hours(t)).strftime("%d/%b/%Y:%H:%M:%S %z") for t, _, _ in ROWS)
    return "".join(line.format(k, s, b or "-") + "\n" for s, (_, k, b) in zip(stamps, ROWS, strict=True))


def json_lines(record):
    return "".join(json.dumps(record(*row)) + "\n" for row in ROWS)


def figures(result):
    """The JSON, less the names of the columns."""
    return [{**item, "columns": None} for item in result.items]


SAME = {
    "bom and crlf": "\ufeff" + table().replace("\n", "\r\n"),
    "cr": table().replace("\n", "\r"),
    "no last newline": table().rstrip(),
    "semicolons": table().replace(",", ";"),
    "decimal commas": table("time;key;bytes", "{},0;{};{},0"),
    "tabs": table().replace(",", "\t"),
    "blank rows": table().replace("\n", "\n\n,,\n  \n"),
    "title": "Traffic report\nDate,1 January\n\n" + table(),
    "header case": table(" Time Stamp , CLIENT-IP ,Bytes"),
    "quotes and padding": table('"time", "key","bytes",note', '"{}", {} ,"{}","x,\ny"'),
    "milliseconds": table(time=lambda t: (NOON + t) * 1000),
    "nanoseconds": table(time=lambda t: (NOON + t) * 10**9),
    "relative milliseconds": table("time_ms,key,bytes", time=lambda t: t * 1000),
    "iso in many zones": table(time=lambda t: at(t, t % 7 - 3.5).isoformat()),
    "date and time": table("date,time,key,bytes", time=lambda t: at(t).strftime("%Y-%m-%d,%H:%M:%S")),
    "month's name": table(time=lambda t: at(t).strftime("%d %B %Y %H:%M:%S")),
    "gzip": gzip.compress(table().encode()),
    "common": log(),
    "combined": log('{} - - [{}] "GET / HTTP/1.1" 200 {} "-" "Agent \\"1\\" [x]"'),
    "log in many zones": log(hours=lambda t: t % 5 - 2),
    "log with a bom": "\ufeff" + log().replace("\n", "\r\n\r\n"),
    "virtual host": log('example.com:443 {} - - [{}] "GET / HTTP/1.1" 200 {}'),
    "user with a space": log('{} - jo doe [{}] "-" 400 {}'),
    "quote in the request": log('{} - - [{}] "GET /\\" 200 7 HTTP/1.1" 200 {}'),
    "json lines": json_lines(lambda t, key, size: {"ts": NOON + t + 0.1, "ip": key, "bytes": size}),
    "nested json": json_lines(
        lambda t, k, b: {"@timestamp": at(t).isoformat(), "client": {"ip": k}, "bytes": b}
    ),
}


def test_a_clean_file(replay):
    requests, size = replay(table(), *POLICIES).items
    assert (requests["admitted"], requests["most_denied"]) == (5, [{"key": "a", "denied": 2}])
    assert (size["admitted"], size["denied"], size["keys_affected"]) == (5, 2, 2)
    assert size["rules"][0]["most_admitted"] == 901


@pytest.mark.parametrize("name", SAME)
def test_gives_the_result_of_the_clean_file(replay, name):
    assert figures(replay(SAME[name], *POLICIES, "--strict")) == figures(replay(table(), *POLICIES))


@pytest.mark.parametrize(
    ("content", "advice", "options"),
    [
        (table().encode("utf-16"), "--encoding utf-16", ["--encoding", "utf-16"]),
        (table("when,key,bytes"), "--time", ["--time", "WHEN"]),
        (table("time,key,size"), "--cost bytes=COLUMN", ["--cost", "size"]),
        (
            table(time=lambda t: at(t).strftime("%d/%m/%Y %H:%M:%S")),
            'line 2: the time "01/01/2025 12:00:00"',
            ["--time-format", "%d/%m/%Y %H:%M:%S"],
        ),
    ],
)
def test_the_option_that_an_error_names_fixes_it(replay, content, advice, options):
    refused = replay(content, *POLICIES)
    assert refused.status == 1 and advice in refused.err
    assert figures(replay(content, *POLICIES, *options)) == figures(replay(table(), *POLICIES))


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (table(), "soon,a,1", 'line 9: the time "soon"'),
        (table(), f"{NOON}, ,1", "line 9: the key is empty"),
        (table(), f"{NOON},a", "line 9: has 2 cells where the header has 3"),
        (table(), f"{NOON},a,1,713", "line 9: has 4 cells"),
        (table(), f'{NOON},a,"1,713"', 'line 9: the cost "1,713" could be thousands or a fraction'),
        (table(), f'{NOON},"a,1', "line 9: badly quoted"),
        (log(), "a - - [01/Jan/2025:12:0", "line 8: not in the common or combined log format"),
        (log(), 'a, b - - [01/Jan/2025:12:01:01 +0000] "-" 200 1', "line 8: not in the common"),
        (log(), 'a - - [31/Feb/2025:12:00:00 +0000] "-" 200 1', "does not exist"),
        (SAME["json lines"], '{"ts": 1', "line 8: not a JSON object"),
        (SAME["json lines"], '{"ts": 1, "ip": null}', 'line 8: has no text or number for "ip"'),
    ],
)
def test_a_bad_line_is_skipped_and_shown(replay, content, line, message):
    result = replay(content + line, *POLICIES)
    assert result.items == [{**item, "skipped_lines": 1} for item in replay(content, *POLICIES).items]
    assert "skipped 1 line" in result.err and message in result.err
    strict = replay(content + line, *POLICIES, "--strict")
    assert (strict.status, strict.out) == (1, "") and message in strict.err


def with_stray_quotes(delimiter, *quoted):
    """A header and 2,001 rows, with a quote before the key on each line of `quoted`."""
    rows = (f"{NOON + line}{delimiter}{chr(34) * (line in quoted)}k\n" for line in range(2, 2003))
    return f"time{delimiter}key\n" + "".join(rows)


@pytest.mark.parametrize("delimiter", ",\t")
def test_lines_lost_to_an_open_quote_are_all_counted(replay, delimiter):
    result = replay(with_stray_quotes(delimiter, 2000), "1/s", "--json")
    assert result.items[0]["skipped_lines"] == 3 and "lines 2000 to 2002" in result.err


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_run_that_skips_most_lines_fails(replay, delimiter):
    result = replay(with_stray_quotes(delimiter, 7), "1/s")
    assert (result.status, result.out) == (1, "")
    assert "most lines were skipped (1,996 of 2,001 lines); lines 7 to 2002" in result.err


def test_rows_between_two_stray_quotes_do_not_pass_for_one_key(replay):
    content = with_stray_quotes(",", 7).replace(f"{NOON + 9},k", f'{NOON + 9},k"')
    result = replay(content, "1/s", "--json")
    assert result.items[0]["skipped_lines"] == 3 and "lines 7 to 9: a quote is not closed" in result.err


@pytest.mark.parametrize("layout", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S"])
def test_a_day_past_the_twelfth_settles_the_order_of_a_date(replay, layout):
    times = (at(days * 86_400).strftime(layout) for days in (1, 12))
    out = replay("time,key\n" + "".join(f"{time},a\n" for time in times), "1/s", "--strict").out
    assert "in 11 days" in out and "from 2025-01-02 12:00:00" in out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "the input is empty"),
        ("time,key\n", "found no requests"),
        ("1,a\n2,b\n", "no header with a time column"),
        ('[{"time": 1}]', "one object a line"),
        ("time,key,key\n1,a,b\n", '2 columns are called "key"'),
        (gzip.compress(table().encode())[:-9], "cannot read"),
    ],
)
def test_an_unusable_file_is_an_error(replay, content, message):
    result = replay(content, "1/s")
    assert (result.status, result.out) == (1, "") and message in result.err


def test_keys_that_are_not_utf8_stay_apart(replay):
    assert replay(b"time,key\n1,\xe9\n1,\xe8\n1,\xe9\n", "1/s", "--json").items[0]["admitted"] == 2


@pytest.mark.parametrize(
    ("key", "value"),
    [("path", "/a"), ("client+method", "c GET"), ("agent", "A b"), ("forwarded_for", "f"), ("user", "u")],
)
def test_any_field_of_a_log_can_be_the_key(replay, key, value):
    line = 'c - u [01/Jan/2025:12:00:00 +0000] "GET /a?b HTTP/1.1" 200 1 "-" "A b" "f"\n'
    assert replay(line * 2, "1/s", "--key", key, "--json").items[0]["most_denied"][0]["key"] == value


@pytest.mark.parametrize(
    ("text", "after_noon"),
    [
        ("2025-01-01T12:00:00.123456789Z", 123_456_789),
        ("2025-01-01 12:00:00,5", 500_000_000),
        ("2025-01-01 11:30:00 -0030", 0),
        ("2025-01-01 14:00:00+02", 0),
        ("2025-01-01 13:00:00 +0100 UTC", 0),
        ("2025/1/1 12:00 UTC", 0),
        ("1 Jan 2025 12:00:00", 0),
        ("01-JAN-2025 12:00:00.5", 500_000_000),
        ("Wed, 01 Jan 2025 13:00:00 +0100", 0),
        ("Wed Jan  1 12:00:00 UTC 2025", 0),
        ("Wed Jan 01 2025 13:00:00 GMT+0100 (Central European Standard Time)", 0),
        ("January 1st, 2025 at 12:00 PM", 0),
        ("Jan 1, 2025, 12:00:00\u202fAM", -12 * 3600 * 10**9),
        ("20250101T120000Z", 0),
        ("1735732800.000000001", 1),
        ("1735732800000001", 1000),
        ("1.735732800e+09", 0),
        ("1,735,732,800", 0),
    ],
)
def test_times_are_exact(text, after_noon):
    assert time_reader(None, "time")(text) == NOON * 10**9 + after_noon


@pytest.mark.parametrize(
    "text",
    [
        "",
        "-1",
        "nan",
        "1.73573E+09",
        "202501011200",
        "2025-01-01",
        "1969-12-31T00:00Z",
        "2025-01-01 12:00 EST",
        "01/02/2025 12:00",
        "1 Jan 25 12:00:00",
        "Jan  1 12:00:00",
        "31 Feb 2025 12:00:00",
        "1 Jan 2025 13:00 PM",
    ],
)
def test_doubtful_times_are_refused(text):
    with pytest.raises(ValueError, match="the time"):
        time_reader(None, "time")(text)


def test_costs():
    texts = ["-", " 7 ", "7.0", "2E+00", "1\xa0234", "1,234,567"]
    assert [read_cost(text) for text in texts] == [0, 7, 7, 2, 1234, 1234567]
    for text in ["", "-1", "0.5", "1.000", "1,000", "1.2E+05", "9" * 16]:
        with pytest.raises(ValueError, match="the cost"):
            read_cost(text)
