"""Order, costs and the figures of the report."""

import random
import tracemalloc
from collections import Counter

import pytest

from tickgate import Limiter

NOON_MS = 1_735_732_800_000
CALLS = "time,in,out,cost\n1735732800,6,1,2\n1735732800,4,9,2\n1735732800,1,0,2\n"


def csv(rows):
    return "time,key,bytes\n" + "".join(f"{NOON_MS + time},{key},{size}\n" for time, key, size in rows)


def most_in_any_span(admitted, period):
    most = 0
    for key in {key for _, key, _ in admitted}:
        charges = [(time, amount) for time, other, amount in admitted if other == key]
        for start, _ in charges:
            most = max(most, sum(amount for time, amount in charges if start <= time < start + period))
    return most


@pytest.mark.parametrize("seed", range(8))
def test_a_shuffled_log_agrees_with_a_plain_loop(replay, monkeypatch, seed):
    # Small batches, so that the window and the spans cross many of them and spill to disk.
    monkeypatch.setattr("tickgate._cli.traffic._BATCH", 1 + seed * 3)
    chance = random.Random(seed)
    rows = [
        (100 * (line - chance.randrange(21)), f"k{chance.randrange(5)}", chance.randrange(9))
        for line in range(900)
    ]
    policy = "2/s fixed_window; 100 bytes/20s"
    limiter, admitted, denials = Limiter(policy), [], Counter()
    for time, key, size in sorted(rows, key=lambda row: row[0]):
        if limiter.allow(key, {"bytes": size}, now_ns=(NOON_MS + time) * 10**6):
            admitted.append((time, key, size))
        else:
            denials[key] += 1

    [item] = replay(csv(rows), policy, "--window", "2s", "--top", 9, "--json", "--strict").items
    assert (item["admitted"], item["denied"]) == (len(admitted), denials.total())
    assert [row["denied"] for row in item["most_denied"]] == sorted(denials.values(), reverse=True)
    assert {row["key"]: row["denied"] for row in item["most_denied"]} == denials
    assert [rule["most_admitted"] for rule in item["rules"]] == [
        most_in_any_span([(time, key, 1) for time, key, _ in admitted], 1000),
        most_in_any_span(admitted, 20_000),
    ]


def test_a_line_outside_the_window_is_reported_with_the_window_that_holds_it(replay):
    content = csv([(40_000, "a", 1), (100_000, "a", 1), (40_000, "b", 1), (9_500, "a", 1)])
    result = replay(content, "1/10s", "--json")
    assert (result.items[0]["late_lines"], result.items[0]["denied"]) == (1, 1)
    assert "line 5: 1 min 30 s behind" in result.err and "--window 91s" in result.err
    assert "1 line outside the reordering window" in replay(content, "1/10s").out
    wider = replay(content, "1/10s", "--json", "--window", "91s")
    assert (wider.items[0]["late_lines"], wider.items[0]["denied"], wider.err) == (0, 0, "")


def test_newest_first_is_refused_until_it_is_sorted(replay):
    content = csv((-minute * 60_000, "a", 1) for minute in range(10))
    refused = replay(content, "1/min")
    assert refused.status == 1 and "--window all" in refused.err
    assert replay(content, "1/min", "--window", "all", "--json").items[0]["admitted"] == 10


@pytest.mark.parametrize(
    ("arguments", "admitted"),
    [
        (["3/s"], [1]),
        (["3/s", "--cost", "1"], [3]),
        (["6/s", "--cost", "in"], [1]),
        (["3/s; 10 tokens/s", "--cost", "in"], [2]),
        (["3/s; 4 tokens/s"], [2]),
        (["3/s", "7 tokens/s", "--cost", "tokens=in+out"], [3, 1]),
        (["99 a/s; 1 b/s", "--cost", "a=in", "--cost", "b=out"], [2]),
    ],
)
def test_costs_feed_the_unit_that_was_meant(replay, arguments, admitted):
    result = replay(CALLS, *arguments, "--json")
    assert [item["admitted"] for item in result.items] == admitted
    assert "all requests share one key" in result.err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["1 a/s; 1 b/s", "--cost", "in"], 1, "say which of a, b"),
        (["1/s", "--cost", "tokens=in"], 1, 'no policy counts "tokens"'),
        (["1/s", "--cost", "in", "--cost", "out"], 1, "given twice"),
        (["1/s", "--key", "who"], 1, 'no column "who"; there are: time, in, out, cost'),
        (["1/fortnight"], 1, "fortnight"),
        (["1/month calendar", "--compare"], 1, "no algorithm or options"),
        (["1/s sliding_log", "--compare"], 1, "no algorithm or options"),
        (["1/s", "--window", "soon"], 2, "such as 90s"),
        (["1/s", "--encoding", "hex"], 2, "not a text encoding"),
    ],
)
def test_wrong_arguments_name_their_cause(replay, arguments, status, message):
    result = replay(CALLS, *arguments)
    assert (result.status, result.out) == (status, "") and message in result.err


def test_compare_runs_each_algorithm(replay):
    content = csv([(0, "a", 1), *[(59_000, "a", 1)] * 10, *[(60_000, "a", 1)] * 10])
    items = replay(content, "--compare", "10/min", "--json").items
    assert {item["policy"].split()[1]: item["admitted"] for item in items} == {
        "token_bucket": 11,
        "leaky_bucket": 2,
        "fixed_window": 20,
        "sliding_window": 11,
        "sliding_log": 11,
        "sliding_counter": 10,
    }


def test_a_calendar_resets_with_the_month_and_its_peak_spans_30_days(replay):
    day = 86_400_000
    # Noon on 1 January, 31 January and 1 February.
    content = csv([(0, "a", 1), *[(30 * day, "a", 1)] * 3, *[(31 * day, "a", 1)] * 4])
    [item] = replay(content, "3/month fixed_window calendar", "--json").items
    assert (item["admitted"], item["denied"]) == (6, 2)
    assert item["rules"] == [{"rule": "3/month fixed_window calendar", "most_admitted": 5, "key": "a"}]


def test_compare_keeps_a_lockout_beside_each_algorithm(replay):
    content = csv((minute * 60_000, "a", 1) for minute in range(63))
    items = replay(content, "9/s; 2/5min fixed_window lockout=1h", "--compare", "--json").items
    assert [item["admitted"] for item in items] == [4] * 6
    assert items[3]["policy"] == "9/s sliding_window; 2/5min fixed_window lockout=1h"


def test_compare_says_which_algorithm_cannot_take_the_limit(replay):
    result = replay(CALLS, "1M/day", "--compare", "--json")
    assert len(result.items) == 5 and "sliding_log is left out" in result.err


def test_running_out_of_room_for_keys_is_an_error(replay):
    content = csv((0, f"k{number}", 1) for number in range(500))
    result = replay(content, "1/day sliding_window slices=1000", "--max-memory", 1)
    assert (result.status, result.out) == (1, "") and "--max-memory" in result.err


def test_nothing_is_kept_for_each_line(run, tmp_path, monkeypatch):
    monkeypatch.setattr("tickgate._cli.traffic._BATCH", 128)

    def peak_bytes(lines):
        path = tmp_path / "input"
        path.write_text(csv((line * 10, f"k{line % 50}", 1) for line in range(lines)))
        tracemalloc.start()
        assert run("replay", path, "1M/day", "--window", "1s", "--json").items[0]["admitted"] == lines
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    # Even one pointer a line would be 8 bytes.
    assert peak_bytes(3_000) + 27_000 * 4 > peak_bytes(30_000)
