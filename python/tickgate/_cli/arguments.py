"""The command line."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import NoReturn

from tickgate import __version__

from . import demo
from .text import NANOSECONDS, printable

_REPLAY = "Show what rate limits would have done to the traffic in a log."
_DEMO = "Show what rate limits do to generated traffic."
_EXAMPLES = """examples:
  tickgate replay access.log 10/s "100/min sliding_window"
  tickgate replay access.log.gz 60/min --compare
  tickgate replay calls.csv "300/min; 300k tokens/min" --cost tokens=input+output
  zcat -f access.log.2.gz access.log.1 | tickgate replay - "5M bytes/min" --json"""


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


def _add_report_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--compare", action="store_true", help="run each limit under all six algorithms")
    add("--json", action="store_true", help="print a list with one item for each policy")
    add("--top", type=_count, default=3, metavar="N", help="list the N most denied keys (default: 3)")
    add("--chart", action=argparse.BooleanOptionalAction, help="draw the traffic over time, as on a terminal")
    add(
        "--max-memory", type=_count, default=2000, metavar="MB", help="for each policy's keys (default: 2000)"
    )


def _replay_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "tickgate replay",
        "%(prog)s FILE POLICY [POLICY ...] [options]",
        _REPLAY,
        _EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "file",
        metavar="FILE",
        help="an access log, CSV, TSV or JSON Lines, gzipped or not; - for standard input",
    )
    add("policies", metavar="POLICY", nargs="+", help='such as 10/s or "1000/day sliding_window"')
    _add_report_options(parser)
    add = parser.add_argument_group(
        "reading", "Columns with the usual names are found. A+B joins two."
    ).add_argument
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
    return parser


def _demo_parser() -> argparse.ArgumentParser:
    parser = _Parser("tickgate demo", "%(prog)s [POLICY ...] [options]", _DEMO)
    parser.add_argument("policies", metavar="POLICY", nargs="*", help=f"(default: {demo.POLICY} --compare)")
    _add_report_options(parser)
    parser.add_argument("--csv", action="store_true", help="print the traffic itself, for tickgate replay")
    parser.set_defaults(time=None, key=None, cost=[], time_format=None, window=0, strict=False)
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    # Subparsers cannot take options between policies, so each command has a parser of its own.
    commands = {"replay": _replay_parser, "demo": _demo_parser}
    if argv and argv[0] in commands:
        return commands[argv[0]]().parse_intermixed_args(argv[1:], argparse.Namespace(command=argv[0]))
    parser = _Parser("tickgate", description="Choose a rate limit by looking at what it does.")
    parser.add_argument("--version", action="version", version=f"tickgate {__version__}")
    listing = parser.add_subparsers(title="commands", metavar="COMMAND")
    listing.add_parser("replay", help=_REPLAY)
    listing.add_parser("demo", help=_DEMO)
    parser.parse_args(argv)
    parser.print_help(sys.stderr)
    parser.exit(2)
