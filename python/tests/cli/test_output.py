"""What reaches the terminal, and the installed command."""

import contextlib
import gzip
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tickgate._cli.replay import Progress

BIN = Path(sys.executable).parent
MANUAL = Path(__file__).parents[3] / "docs/replay.md"
HOSTILE = "\x1b]0;x\x07\x9b2J\u202e\x7f"


def on_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "COLUMNS": "80", "PYTHONUTF8": "1", **environment}
    with subprocess.Popen([BIN / "tickgate", *arguments], stdout=theirs, env=environment) as process:
        os.close(theirs)
        output = b""
        # Linux reports the end of a terminal's output as an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
    os.close(ours)
    assert process.returncode == 0
    return output.decode()


@pytest.mark.parametrize(
    "options", [["--chart"], ["--json"], ["--key", "missing"], ["--strict"], [HOSTILE, "-x\x1b"]]
)
def test_control_characters_never_reach_the_terminal(replay, options):
    content = f"time,key,{HOSTILE}\n1,{HOSTILE}\n1,{HOSTILE}\n{HOSTILE},a\n1,a,b,{HOSTILE}\n"
    result = replay(content, "1/s", *options)
    shown = result.out + result.err
    assert shown.replace("\n", "").isprintable() and "\\x1b" in shown


def test_the_chart_stacks_denied_on_admitted(replay, monkeypatch):
    monkeypatch.setenv("COLUMNS", "29")
    seconds = [0] * 8 + [9] * 2 + [19] * 5
    out = replay("time,key\n" + "".join(f"{second},a\n" for second in seconds), "4/s", "--chart").out
    rows = [line[8:].ljust(20) for line in out.splitlines() if line[7:8] in ("┤", "│")]
    bars = ["".join(column).strip() for column in zip(*rows, strict=True)]
    assert "Requests per 1 s" in out and "8 ┤" in out
    assert {second: bar for second, bar in enumerate(bars) if bar} == {0: "░░░░████", 9: "██", 19: "░████"}


def test_a_terminal_gets_a_chart_in_colour_and_a_pipe_gets_neither(run, replay, tmp_path):
    piped = replay(run("demo", "--csv").out, "60/min").out
    assert "█" not in piped and "\x1b" not in piped
    coloured = on_terminal("replay", tmp_path / "input", "60/min")
    assert "█" in coloured and "\x1b[31m" in coloured
    assert "\x1b" not in on_terminal("replay", tmp_path / "input", "60/min", NO_COLOR="1")


def test_the_demo_fits_80_columns():
    lines = on_terminal("demo", NO_COLOR="1").splitlines()
    assert sum("┤" in line for line in lines) == 6 and max(map(len, lines)) <= 80


def test_the_demo_is_a_replay_of_its_traffic(run, replay):
    items = run("demo", "--json").items
    assert items == replay(run("demo", "--csv").out, "60/min", "--compare", "--json").items
    peaks = {item["policy"]: item["rules"][0]["most_admitted"] for item in items}
    assert (peaks["60/min fixed_window"], peaks["60/min sliding_log"]) == (119, 60)


def test_progress_shows_only_on_a_terminal_and_is_wiped(replay, monkeypatch):
    monkeypatch.setattr(Progress, "_FIRST_AFTER", 0)
    content = "time,key\n1735732800,a\n1735732801,a\n"
    assert replay(content, "1/s").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    line = "Replaying: 2 requests, 100% of the file"
    assert replay(content, "1/s").err == f"\r{line}\r{' ' * len(line)}\r"


def test_gzip_from_standard_input():
    command = [sys.executable, "-m", "tickgate", "replay", "-", "1/s", "--json"]
    output = subprocess.check_output(command, input=gzip.compress(b"time,key\n1,a\n1,a\n"))
    assert [(item["policy"], item["admitted"], item["denied"]) for item in json.loads(output)] == [
        ("1/s", 1, 1)
    ]


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([BIN / "tickgate", "demo"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_missing_file(run, tmp_path):
    result = run("replay", tmp_path / "missing.log", "1/s")
    assert result.status == 1 and "cannot open" in result.err and "missing.log" in result.err


def test_the_manual_shows_what_its_commands_print(tmp_path):
    environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "COLUMNS": "80"}
    blocks = re.findall(r"```(\w+)\n(.*?)```", MANUAL.read_text(), re.S)
    assert [language for language, _ in blocks] == ["sh", "text", "sh", "text", "sh", "json"]
    suggestion, report, items = (
        subprocess.check_output(["sh", "-ec", code], cwd=tmp_path, env=environment, text=True)
        for _, code in blocks[::2]
    )
    assert suggestion.endswith(blocks[1][1])
    assert report == blocks[3][1]
    assert json.loads(items) == json.loads(blocks[5][1])
