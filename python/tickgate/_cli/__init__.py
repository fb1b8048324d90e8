"""The `tickgate` command. Only its command line and its JSON are public.

A file goes through `source` (lines), `formats` (rows), `log` (requests, by a `plan`), `traffic` (all files,
in order) and a `trial` for each policy, to the `report`. `suggest` finds the policies first.
"""

import io
import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence

from . import arguments, busyness, demo, report
from .chart import BOLD, DIM, Screen
from .columns import Wishes
from .doubts import doubts
from .problems import InputError
from .replay import Outcome, replay
from .source import Source, files
from .suggest import suggest, unit_of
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
        {"replay": _replay, "suggest": _suggest, "demo": _demo}[options.command](options)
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


def _replay(options: Namespace) -> None:
    try:
        trials = _trials(options)
    except InputError as error:
        if any(map(os.path.isfile, options.policies)):
            raise InputError(f"{error}; {arguments.FURTHER_FILES}") from None
        raise
    outcome = replay(_traffic(options, _units(trials)), trials)
    _show(outcome, options, report.as_text(outcome, options.top, _screen(), chart=_draws(options)))


def _suggest(options: Namespace) -> None:
    found = suggest(_traffic(options, [unit_of(options.cost)]), options.spare, options.max_memory * 10**6)
    _show(found.outcome, options, busyness.as_text(found, options.top, _screen(), chart=_draws(options)))


def _demo(options: Namespace) -> None:
    if options.csv:
        sys.stdout.writelines(demo.lines())
        return
    if not options.policies:
        options.policies, options.compare = [demo.POLICY], True
    trials, screen = _trials(options), _screen()
    if _units(trials) != ["requests"]:
        raise InputError(
            "the demo's traffic has only requests to count; for other units, use tickgate replay"
        )
    outcome = replay(Traffic([Source("Demo", demo.lines)], Wishes(["requests"])), trials)
    lines = list(report.as_text(outcome, options.top, screen, chart=_draws(options)))
    lines[1:2] = (f"  {screen.paint(key.ljust(9), BOLD)}  {habit}" for key, habit in demo.CAST.items())
    lines += ["", screen.paint("Now try your own: tickgate suggest access.log", DIM)]
    _show(outcome, options, lines)


def _traffic(options: Namespace, units: Sequence[str]) -> Traffic:
    wishes = Wishes(
        units,
        time=options.time,
        key=options.key,
        costs=options.cost,
        where=options.where,
        pattern=options.pattern,
        time_format=options.time_format,
        window=options.window,
        strict=options.strict,
    )
    return Traffic(files([options.file, *options.more_files], options.encoding), wishes)


def _units(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(unit for trial in trials for unit in trial.units))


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


def _screen() -> Screen:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(min(shutil.get_terminal_size().columns, _MAX_WIDTH), colour)


def _draws(options: Namespace) -> bool:
    if options.chart is not None:
        return bool(options.chart)
    has_blocks = (sys.stdout.encoding or "").lower().startswith("utf")
    return (sys.stdout.isatty() or options.command == "demo") and has_blocks


def _show(outcome: Outcome, options: Namespace, text: Iterable[str]) -> None:
    lines = [json.dumps(report.as_json(outcome, options.top), indent=2)] if options.json else text
    print(*lines, sep="\n", flush=True)
    _warn(doubts(outcome))


def _warn(lines: Iterable[str]) -> None:
    for line in lines:
        print(("" if line.startswith(" ") else "tickgate: ") + printable(line), file=sys.stderr)
