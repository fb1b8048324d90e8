"""`tickgate suggest`."""

import random
import re
import subprocess
import sys
import tracemalloc
from collections import defaultdict
from math import ceil

import pytest

from tickgate import Limiter
from tickgate._cli.tightest import ROUND

NOON_MS = 1_735_732_800_000
PERIODS_MS = {"s": 1000, "min": 60_000, "h": 3_600_000, "day": 86_400_000}


def csv(rows):
    return "time,key,bytes\n" + "".join(f"{NOON_MS + time},{key},{size}\n" for time, key, size in rows)


def visits(seed, hours):
    """Sixty clients, each with a few visits at a pace of its own."""
    chance, rows = random.Random(seed), []
    for client in range(60):
        gap = chance.choice([100, 1000, 20_000, 300_000])
        for _ in range(chance.randint(1, 3)):
            time = chance.randrange(hours * 3_600_000)
            for _ in range(min(int(chance.paretovariate(1) * 2), 60)):
                time += chance.randrange(gap)
                rows.append((time, f"k{client}", chance.randrange(5000)))
    return sorted(rows)


def affected(rows, policy):
    limiter = Limiter(policy)
    return {
        key
        for time, key, size in rows
        if not limiter.allow(
            key, {"bytes": size} if "bytes" in policy else 1, now_ns=(NOON_MS + time) * 10**6
        )
    }


def each_a_step_tighter(policy):
    rules = policy.split("; ")
    for at, rule in enumerate(rules):
        rung = ROUND.index(Limiter(rule).rules[0].limit)
        if rung:
            yield "; ".join([*rules[:at], re.sub(r"^\w+", str(ROUND[rung - 1]), rule), *rules[at + 1 :]])


@pytest.fixture
def suggest(run, tmp_path):
    def suggest(rows, *arguments):
        (tmp_path / "input").write_text(csv(rows))
        return run("suggest", tmp_path / "input", *arguments)

    return suggest


@pytest.mark.parametrize("cost", [[], ["--cost", "bytes"]])
@pytest.mark.parametrize(("seed", "hours", "spare"), [(1, 1, 90), (2, 30, 95), (3, 300, 50), (4, 12, 100)])
def test_each_proposal_spares_enough_keys_and_a_step_tighter_would_not(
    suggest, replay, seed, hours, spare, cost
):
    rows, allowed = visits(seed, hours), 60 * (100 - spare) // 100
    items = suggest(rows, "--spare", spare, "--json", *cost).items
    policies = [item["policy"] for item in items]
    assert len(set(policies)) == len(policies) >= 3
    for item in items:
        assert item["keys_affected"] == len(affected(rows, item["policy"])) <= allowed
        assert all(len(affected(rows, tighter)) > allowed for tighter in each_a_step_tighter(item["policy"]))
    assert items == replay(csv(rows), *policies, "--json", *cost).items
    assert [item["denied"] for item in items] == sorted((item["denied"] for item in items), reverse=True)


def test_by_default_one_key_in_a_hundred_may_be_denied(suggest):
    rows = [(0, f"k{key}", 1) for key in range(98)] + [(0, "busy", 1)] * 12 + [(0, "flood", 1)] * 500
    [item] = suggest(rows, "--json").items
    assert (item["policy"], item["most_denied"]) == ("15/s sliding_window", [{"key": "flood", "denied": 485}])
    out = suggest(rows).out
    assert "Up to 1 of 100 keys may be denied" in out and "too short to show a limit for 1 min" in out
    assert "the heaviest too. A lower --spare" in suggest(rows[1:]).out


def test_a_steady_client_is_not_given_less_than_its_rate(suggest):
    rows = [(second * 1000, "a", 1) for second in range(0, 3600, 6)]
    limits = {item["policy"] for item in suggest(rows, "--json").items}
    assert {"10/min", "600/h sliding_window"} <= limits


def test_the_percentiles_and_the_heaviest_keys_are_those_of_a_plain_loop(suggest, monkeypatch):
    monkeypatch.setattr("tickgate._cli.traffic._BATCH", 5)
    rows, times = visits(5, 50), defaultdict(list)
    for time, key, _ in rows:
        times[key].append(time)
    out = suggest(rows, "--spare", 75, "--top", 1).out
    for period, length in PERIODS_MS.items():
        peaks = {
            key: max(sum(start <= time < start + length for time in own) for start in own)
            for key, own in times.items()
        }
        figures, heaviest = re.findall(rf"^in 1 {period} +(.*)", out, re.M)
        ranked = sorted(peaks.values())
        assert figures.split() == [str(ranked[ceil(60 * share / 100) - 1]) for share in (50, 75, 90, 99, 100)]
        assert heaviest == f"{min(peaks, key=lambda key: (-peaks[key], key))} ({ranked[-1]})"


def test_the_bars_end_at_their_percentiles(suggest, monkeypatch):
    monkeypatch.setenv("COLUMNS", "51")
    peaks = [1] * 50 + [10] * 40 + [100] * 9 + [1000]
    rows = [(0, f"k{key}", 1) for key, peak in enumerate(peaks) for _ in range(peak)]
    lines = suggest(rows, "--chart").out.splitlines()
    assert "in 1 s    █" + "▓" * 10 + "▒" * 10 + "░" * 10 in lines
    assert "          1         10        100       1000" in lines
    assert "█" not in suggest(rows).out


def test_a_pipe_is_read_once(suggest):
    rows = visits(6, 2)
    command = [sys.executable, "-m", "tickgate", "suggest", "-", "--json"]
    assert subprocess.check_output(command, input=csv(rows), text=True) == suggest(rows, "--json").out


def test_control_characters_never_reach_the_terminal(suggest):
    out = suggest([(0, "\x1b[2J", 1)] * 3 + [(0, "a", 1)], "--spare", 50).out
    assert "\x1b" not in out and "\\x1b[2J (3)" in out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--spare", "0.99"], 2, "a percentage from 1 to 100"),
        (["--spare", "101"], 2, "a percentage from 1 to 100"),
        (["--cost", "a=bytes", "--cost", "b=bytes"], 1, "one unit at a time"),
        (["--cost", "a/s; 1 b=bytes"], 1, "a unit is one short word"),
        (["--cost", "size"], 1, 'no column "size"'),
        (["other.log"], 2, "--file"),
    ],
)
def test_wrong_arguments_name_their_cause(suggest, arguments, status, message):
    result = suggest([(0, "a", 1)], *arguments)
    assert (result.status, result.out) == (status, "") and message in result.err


def test_nothing_is_kept_for_each_line(run, tmp_path, monkeypatch):
    monkeypatch.setattr("tickgate._cli.traffic._BATCH", 128)

    def peak_bytes(lines):
        path = tmp_path / "input"
        path.write_text(csv((line * 300_000 // lines, f"k{line % 50}", 1) for line in range(lines)))
        tracemalloc.start()
        assert run("suggest", path, "--window", "1s", "--json").items[0]["admitted"] == lines
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    # Even one pointer a line would be 8 bytes.
    assert peak_bytes(3_000) + 27_000 * 4 > peak_bytes(30_000)
