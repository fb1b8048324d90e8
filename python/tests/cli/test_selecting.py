"""Which files and lines a run takes, and how its flags may be spelled."""

import gzip
import random
import resource

import pytest

from tickgate._cli.arguments import parse

NOON = 1_735_732_800
ROUTES = f"""time,client,method,path
{NOON},10.0.0.1,POST,/login
{NOON},10.0.0.1,GET,/login
{NOON},10.0.0.1,POST,/login/help
{NOON},10.0.0.15,POST,/cart
"""


@pytest.fixture
def files(tmp_path):
    """The arguments for files with the given contents."""

    def files(*contents):
        arguments = []
        for number, content in enumerate(contents):
            path = tmp_path / f"log.{number}"
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            arguments += ["--file", path]
        return arguments[1:]

    return files


def csv(rows):
    return "time,key\n" + "".join(f"{NOON + second},{key}\n" for second, key in rows)


@pytest.mark.parametrize("command", [["replay", "1/s"], ["suggest"]])
@pytest.mark.parametrize(
    ("conditions", "requests"),
    [
        (["path=^/login"], 3),
        (["PATH=^/login$"], 2),
        (["path=^/login$", "method=POST"], 1),
        (["path=a=|rt"], 1),
    ],
)
def test_where_keeps_the_lines_that_meet_every_condition(run, files, command, conditions, requests):
    options = [part for condition in conditions for part in ("--where", condition)]
    result = run(command[0], *files(ROUTES), *command[1:], *options, "--json", "--strict")
    assert (result.items[0]["admitted"] + result.items[0]["denied"], result.err) == (requests, "")


def test_where_reports_what_it_left_out_and_what_it_may_not_have_meant(replay):
    assert "3 lines left out by --where" in replay(ROUTES, "1/s", "--where", "method=GET").out
    assert 'also took values such as "10.0.0.15"' in replay(ROUTES, "1/s", "--where", "client=10.0.0.1").err


@pytest.mark.parametrize(
    ("condition", "status", "message"),
    [
        ("path=/nowhere", 1, '"path=/nowhere" matches none of 4 lines'),
        ("route=/", 1, 'no column "route"; there are: time, client, method, path'),
        ("path", 2, "expected COLUMN=PATTERN"),
        ("path=*", 2, "not a regular expression"),
    ],
)
def test_a_wrong_condition_names_its_fault(replay, condition, status, message):
    result = replay(ROUTES, "1/s", "--where", condition)
    assert (result.status, result.out) == (status, "") and message in result.err


@pytest.mark.parametrize("command", [["replay", "3/min sliding_log", "1/5s"], ["suggest", "--spare", "50"]])
@pytest.mark.parametrize("split", ["rotated", "by server"])
def test_files_in_any_order_give_the_result_of_one(run, files, monkeypatch, command, split):
    monkeypatch.setattr("tickgate._cli.traffic._BATCH", 7)
    chance = random.Random(1)
    rows = [(second * 2, f"k{int(chance.random() ** 2 * 9)}") for second in range(600)]
    parts = [rows[at * 200 :][:200] if split == "rotated" else rows[at::3] for at in range(3)]
    whole = run(command[0], *files(csv(rows)), *command[1:], "--json")
    several = files(csv(parts[2]), gzip.compress(csv(parts[0]).encode()), csv(parts[1]))
    result = run(command[0], *several, *command[1:], "--json", "--strict")
    assert (result.items, result.err) == (whole.items, "") and whole.items[0]["denied"]


def test_more_files_than_can_be_open_at_once(run, files):
    several = files(*(csv([(hour * 3600, "a"), (hour * 3600 + 1, "a")]) for hour in range(80)))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, limits[1]))
    try:
        result = run("replay", *several, "1/min", "--json")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (result.items[0]["admitted"], result.items[0]["denied"]) == (80, 80)


def test_a_log_that_was_just_rotated_is_empty(run, files):
    result = run("replay", *files("", csv([(0, "a")])), "1/s", "--json")
    assert result.items[0]["admitted"] == 1 and "log.0 is empty" in result.err


def test_a_file_in_place_of_a_policy_gets_advice(run, files):
    first, _, second = files(csv([(0, "a")]), csv([(1, "a")]))
    result = run("replay", first, second, "1/s")
    assert result.status == 1 and "put --file before each further file" in result.err


def test_one_file_twice_is_refused(run, files):
    [path] = files(csv([(0, "a")]))
    result = run("replay", path, "--file", path, "1/s")
    assert result.status == 1 and "would count twice" in result.err


@pytest.mark.parametrize(
    ("second", "status", "message"),
    [
        (csv([(1, "a")]) + "soon,a\n", 0, 'log.1: line 3: the time "soon"'),
        ("time,key\nsoon,a\n", 1, "log.1: found no requests"),
        (f"time,ip\n{NOON},a\n", 0, "log.1: took time=time, key=ip, unlike in the first file"),
        (f"time,size\n{NOON},1\n", 1, "log.1 has time=time, key=none, but the first file has"),
    ],
)
def test_trouble_names_its_file(run, files, second, status, message):
    result = run("replay", *files(csv([(0, "a")]), second), "1/s")
    assert result.status == status and message in result.err


#: The flags of the first release, each with a value that is not its default.
RELEASED = {
    "--chart": [],
    "--compare": [],
    "--cost": ["a"],
    "--encoding": ["utf-16"],
    "--json": [],
    "--key": ["a"],
    "--max-memory": ["1"],
    "--no-chart": [],
    "--strict": [],
    "--time": ["a"],
    "--time-format": ["ms"],
    "--top": ["1"],
    "--window": ["all"],
}


@pytest.mark.parametrize("flag", RELEASED)
def test_each_abbreviation_of_a_released_flag_keeps_its_meaning(flag):
    def parsed(*arguments):
        return parse(["replay", "log", "1/s", *arguments])

    meant = parsed(flag, *RELEASED[flag])
    assert meant != parsed()
    for short in (flag[:length] for length in range(3, len(flag))):
        if sum(other.startswith(short) for other in RELEASED) == 1:
            assert parsed(short, *RELEASED[flag]) == meant
            assert not RELEASED[flag] or parsed(f"{short}={RELEASED[flag][0]}") == meant
