"""The command line."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NoReturn

from tickgate import __version__

from . import demo
from .text import NANOSECONDS, printable

#: A shell turns access.log* into several arguments.
FURTHER_FILES = "put --file before each further file"

_REPLAY = "Show what rate limits would have done to the traffic in a log."
_SUGGEST = "Show how busy the clients in a log get, and propose limits for them."
_DEMO = "Show what rate limits do to generated traffic."
_REPLAY_EXAMPLES = """examples:
  tickgate replay access.log 10/s "100/min sliding_window"
  tickgate replay access.log --file access.log.1.gz 60/min --compare
  tickgate replay calls.csv "300/min; 300k tokens/min" --cost tokens=input+output
  ssh web cat access.log | tickgate replay - "5M bytes/min" --json"""
_SUGGEST_EXAMPLES = """examples:
  tickgate suggest access.log --file access.log.1 --file access.log.2.gz
  tickgate suggest access.log --where 'path=^/login$' --where method=POST --spare 99.9
  tickgate suggest calls.csv --cost tokens=input+output --json"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}\nTry: {self.prog} --help\n")


def _window(text: str) -> int | None:
    if text == "all":
        return None
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(ms|s|min|m|h|day|d|)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected a time such as 90s, 5min or 2h, or all, not {text!r}")
    return int(Decimal(match[1]) * NANOSECONDS[{"": "s", "m": "min", "d": "day"}.get(match[2], match[2])])


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError(f"expected a whole number of up to 9 digits, not {text!r}")
    return int(text)


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a text encoding") from None
    return text


def _spare(text: str) -> Fraction:
    match = re.fullmatch(r"(\d{1,3}(?:\.\d{1,6})?)%?", text, re.ASCII)
    # 0.99 is likelier to be a slip for 99 than a wish to deny nearly everyone.
    if not match or not 1 <= Fraction(match[1]) <= 100:
        raise argparse.ArgumentTypeError(f"expected a percentage from 1 to 100, such as 99.9, not {text!r}")
    return Fraction(match[1]) / 100


def _regex(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a regular expression of Python's: {error}"
        ) from None


def _pattern(text: str) -> re.Pattern[str]:
    if not (pattern := _regex(text)).groupindex:
        raise argparse.ArgumentTypeError("expected named groups, as in '(?P<time>\\S+) (?P<client>\\S+)'")
    return pattern


def _condition(text: str) -> tuple[str, re.Pattern[str]]:
    column, _, pattern = text.partition("=")
    if not column or not pattern:
        raise argparse.ArgumentTypeError(f"expected COLUMN=PATTERN, such as path=^/login, not {text!r}")
    return column, _regex(pattern)


def _add_report_options(parser: argparse.ArgumentParser, *, drawn: str) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print a list with one item for each policy")
    add("--top", type=_count, default=3, metavar="N", help="how many keys to list (default: 3)")
    add("--chart", action=argparse.BooleanOptionalAction, help=f"draw {drawn}, as on a terminal")
    add(
        "--max-memory", type=_count, default=2000, metavar="MB", help="for each policy's keys (default: 2000)"
    )


def _add_trial_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--compare", action="store_true", help="run each limit under all six algorithms")
    _add_report_options(parser, drawn="the traffic over time")


def _log_parser(command: str, usage: str, description: str, examples: str) -> argparse.ArgumentParser:
    """A command that reads logs."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = _Parser(f"tickgate {command}", usage, description, examples, formatter_class=formatter)
    parser.add_argument(
        "file",
        metavar="FILE",
        help="the log of a server, load balancer or CDN, or CSV, JSON Lines or logfmt; may be gzipped; "
        "- for standard input",
    )
    add = parser.add_argument_group(
        "reading", "Columns with the usual names are found. A+B joins two."
    ).add_argument
    add(
        "--file",
        dest="more_files",
        metavar="FILE",
        action="append",
        default=[],
        help="one more file, of any age",
    )
    add(
        "--where",
        type=_condition,
        metavar="COLUMN=PATTERN",
        action="append",
        default=[],
        help="only lines where this regular expression is found in the column",
    )
    add(
        "--pattern",
        type=_pattern,
        metavar="REGEX",
        help="for other formats; its named groups are the columns",
    )
    add("--time", metavar="COLUMN", help="when the request came")
    add("--key", metavar="COLUMN", help="whose request it was; none for one limit on all traffic")
    add(
        "--cost",
        metavar="[UNIT=]COLUMN",
        action="append",
        default=[],
        help="what it cost; once for each unit",
    )
    add(
        "--time-format",
        metavar="FORMAT",
        help="s, ms, us, ns, or a strptime format such as '%%d.%%m.%%Y %%H:%%M'",
    )
    add(
        "--window",
        type=_window,
        default="60s",
        metavar="TIME",
        help="reorder within this, or all (default: 60s)",
    )
    add("--encoding", type=_encoding, default="utf-8-sig", metavar="NAME", help="(default: UTF-8)")
    add("--strict", action="store_true", help="fail at the first line that is skipped or outside the window")
    # argparse takes any abbreviation that fits one flag. These fitted one in the first release.
    add("--w", dest="window", type=_window, default=argparse.SUPPRESS, help=argparse.SUPPRESS)
    add("--s", dest="strict", action="store_true", help=argparse.SUPPRESS)
    return parser


def _replay_parser() -> argparse.ArgumentParser:
    parser = _log_parser("replay", "%(prog)s FILE POLICY [POLICY ...] [options]", _REPLAY, _REPLAY_EXAMPLES)
    parser.add_argument(
        "policies", metavar="POLICY", nargs="+", help='such as 10/s or "1000/day sliding_window"'
    )
    _add_trial_options(parser)
    return parser


def _suggest_parser() -> argparse.ArgumentParser:
    parser = _log_parser("suggest", "%(prog)s FILE [options]", _SUGGEST, _SUGGEST_EXAMPLES)
    parser.add_argument(
        "--spare",
        type=_spare,
        default="99",
        metavar="PERCENT",
        help="of keys to leave untouched (default: 99)",
    )
    _add_report_options(parser, drawn="the percentiles")
    return parser


def _demo_parser() -> argparse.ArgumentParser:
    parser = _Parser("tickgate demo", "%(prog)s [POLICY ...] [options]", _DEMO)
    parser.add_argument("policies", metavar="POLICY", nargs="*", help=f"(default: {demo.POLICY} --compare)")
    _add_trial_options(parser)
    parser.add_argument("--csv", action="store_true", help="print the traffic itself, for tickgate replay")
    return parser


def _parse_command(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    options, extra = parser.parse_known_intermixed_args(argv[1:], argparse.Namespace(command=argv[0]))
    if extra:
        hint = "" if extra[0].startswith("-") else f"; {FURTHER_FILES}"
        parser.error(f"unrecognized arguments: {' '.join(extra)}{hint}")
    return options


def parse(argv: Sequence[str]) -> argparse.Namespace:
    # Subparsers cannot take options between policies, so each command has a parser of its own.
    commands = {"suggest": _suggest_parser, "replay": _replay_parser, "demo": _demo_parser}
    if argv and argv[0] in commands:
        return _parse_command(commands[argv[0]](), argv)
    parser = _Parser("tickgate", description="Choose a rate limit by looking at what it does.")
    parser.add_argument("--version", action="version", version=f"tickgate {__version__}")
    listing = parser.add_subparsers(title="commands", metavar="COMMAND")
    listing.add_parser("suggest", help=_SUGGEST)
    listing.add_parser("replay", help=_REPLAY)
    listing.add_parser("demo", help=_DEMO)
    parser.parse_args(argv)
    parser.print_help(sys.stderr)
    parser.exit(2)
