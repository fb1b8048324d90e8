"""Tells a file's format from its first lines. Every format reads lines as rows of named texts."""

import re
from collections.abc import Callable, Sequence

from ..columns import Wishes
from ..problems import InputError
from ..text import quoted
from .base import Format
from .layouts import LAYOUTS
from .patterned import OwnPattern, Patterned
from .records import JsonLines, Logfmt
from .tables import Table, split_header
from .w3c import W3c

__all__ = ["Format", "Table", "recognise"]

_ByLine = JsonLines | Patterned | Logfmt
_LINES_THAT_VOTE = 100


def recognise(head: Sequence[str], wishes: Wishes, is_time: Callable[[str], bool]) -> Format:
    """The format of a file that starts with the lines `head`."""
    if all("\0" in line for line in head[:5]):
        raise InputError("line 1 is not UTF-8 text; if the file is UTF-16, add --encoding utf-16")
    if wishes.pattern:
        return OwnPattern(wishes.pattern)
    if len((w3c := W3c(head)).columns) > 1:
        return w3c
    logfmt = Logfmt(head, lambda names: wishes.time_among(names) is not None)
    by_line: list[_ByLine] = [JsonLines(head), *map(Patterned, LAYOUTS), logfmt]
    # A title may look like a header ("Date,31 January"), so a header counts once a time stands below it.
    tables: list[Table] = []
    for number, line in enumerate(head, 1):
        if table := next((table for table in reversed(tables[-3:]) if table.fits(line)), None):
            return table
        if any(format.fits(line) for format in by_line):
            return _likeliest(by_line, head[number - 1 :][:_LINES_THAT_VOTE])
        if time := wishes.time_among(split_header(line)[1]):
            tables.append(Table(line, number, [column.name for column in time], is_time))
    if tables:
        return max(tables, key=lambda table: len(table.columns))
    if len(logfmt.columns) > 2:
        return logfmt
    raise InputError(_unrecognised(head, wishes))


def _likeliest(formats: Sequence[_ByLine], lines: Sequence[str]) -> Format:
    """One line does not decide, as a proxy may start its log with a message in JSON.

    The first that does about as well as any wins, as an access log's line may end in pairs.
    """
    votes = [sum(map(format.fits, lines)) for format in formats]
    return next(format for format, count in zip(formats, votes, strict=True) if count * 2 > max(votes))


def _unrecognised(head: Sequence[str], wishes: Wishes) -> str:
    lines = [(number, line.strip()) for number, line in enumerate(head, 1) if line.strip()][:20]
    number, line = lines[0]
    if re.match(r"\[\s*(\{|$)|\{$", line):
        return f"line {number} starts a JSON document; write one object a line, as jq -c '.[]' does"
    number, line = max(lines, key=lambda item: len(split_header(item[1])[1]))
    wanted = (
        "a time column (name it with --time)" if wishes.time is None else f"the column {quoted(wishes.time)}"
    )
    return (
        f"found no known log format (describe it with --pattern) and no header with {wanted}; "
        f"line {number} is {quoted(line)}"
    )
