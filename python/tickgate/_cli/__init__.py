"""The `tickgate` command. Only its command line and its JSON are public.

A log goes through `source` (lines), `formats` (rows), `traffic` (requests in order) and a `trial` for
each policy, to the `report`.
"""

import io
import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import nullcontext

from . import arguments, demo, report
from .chart import BOLD, DIM, Screen
from .columns import Wishes
from .problems import InputError
from .replay import Outcome, replay
from .source import Source, opened
from .text import printable
from .traffic import Traffic
from .trial import Trial, under_each_algorithm

__all__ = ["main"]

_MAX_WIDTH = 140


def main(argv: Sequence[str] | None = None) -> int:
    options = arguments.parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        _warn([str(error)])
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run(options: Namespace) -> None:
    is_demo = options.command == "demo"
    if is_demo and options.csv:
        sys.stdout.writelines(demo.lines())
        return
    if not options.policies:
        options.policies, options.compare = [demo.POLICY], True
    trials = _trials(options)
    units = list(dict.fromkeys(unit for trial in trials for unit in trial.units))
    if is_demo and units != ["requests"]:
        raise InputError(
            "the demo's traffic has only requests to count; for other units, use tickgate replay"
        )
    wishes = Wishes(options.time, options.key, options.cost, units)
    with (
        nullcontext(Source("Demo", demo.lines()))
        if is_demo
        else opened(options.file, options.encoding) as source
    ):
        traffic = Traffic(
            source.lines,
            wishes,
            window=options.window,
            time_format=options.time_format,
            strict=options.strict,
        )
        outcome = replay(source, traffic, trials)
    if options.json:
        print(json.dumps(report.as_json(outcome, options.top), indent=2), flush=True)
    else:
        _show(outcome, options, is_demo=is_demo)
    _warn(report.warnings(outcome, key_given=bool(options.key), time_format_given=bool(options.time_format)))


def _trials(options: Namespace) -> list[Trial]:
    max_bytes = options.max_memory * 10**6
    if not options.compare:
        return [Trial(policy, max_bytes) for policy in options.policies]
    trials = []
    for policy in options.policies:
        compared, left_out = under_each_algorithm(policy, max_bytes)
        trials += compared
        _warn(left_out)
    return trials


def _show(outcome: Outcome, options: Namespace, *, is_demo: bool) -> None:
    on_terminal = sys.stdout.isatty()
    colour = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    screen = Screen(min(shutil.get_terminal_size().columns, _MAX_WIDTH), colour)
    has_blocks = (sys.stdout.encoding or "").lower().startswith("utf")
    chart = (on_terminal or is_demo) and has_blocks if options.chart is None else options.chart
    lines = list(report.as_text(outcome, options.top, screen, chart=chart))
    if is_demo:
        lines[1:2] = (f"  {screen.paint(key.ljust(9), BOLD)}  {habit}" for key, habit in demo.CAST.items())
        lines += [
            "",
            screen.paint(f"Now try your own: tickgate replay access.log {demo.POLICY} --compare", DIM),
        ]
    print(*lines, sep="\n", flush=True)


def _warn(lines: Iterable[str]) -> None:
    for line in lines:
        print(("" if line.startswith(" ") else "tickgate: ") + printable(line), file=sys.stderr)
