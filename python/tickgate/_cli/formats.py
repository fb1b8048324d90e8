"""Access logs, tables and JSON Lines, each read as rows of named texts."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol

from .columns import Wishes
from .problems import Flagged, InputError
from .text import counted, quoted

#: A line number, and the texts of the columns that were asked for.
Row = tuple[int, Sequence[str]]


class Format(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> Sequence[str]: ...

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]: ...


_QUOTED = r'[^"\\]*(?:\\.[^"\\]*)*'
_COMMON = (
    r"\ufeff?(?:(?P<vhost>[\w.-]+:\d+) )??(?P<client>[^ ]+) "
    # A user's name may have spaces. Asking for "-" before such a name keeps extra fields from passing as one.
    r"(?:- |[^ ]+ (?=[^ ]+ \[))(?P<user>[^\[]+?) \[(?P<time>[^\]]+)\] "
    rf'"(?P<request>{_QUOTED})" (?P<status>\d\d\d|-) (?P<bytes>\d+|-)(?!\S)'
)
_COMBINED = rf'(?: "(?P<referer>{_QUOTED})" "(?P<agent>{_QUOTED})"(?: "(?P<forwarded_for>{_QUOTED})")?)?'
_REQUEST = r'(?=(?P<method>[^ "]*) ?(?P<path>[^ "?]*))(?P<request>'


class AccessLog:
    """The common and combined formats of nginx and Apache."""

    name = "access log"
    columns = (
        *("client", "user", "time", "request", "method", "path", "status", "bytes"),
        *("referer", "agent", "forwarded_for", "vhost"),
    )
    _BASIC = re.compile(_COMMON, re.ASCII)
    _FULL = re.compile(_COMMON.replace("(?P<request>", _REQUEST) + _COMBINED, re.ASCII)

    @classmethod
    def fits(cls, line: str) -> bool:
        return cls._BASIC.match(line.lstrip()) is not None

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        pattern = self._BASIC if self._BASIC.groupindex.keys() >= set(wanted) else self._FULL
        # The spare group makes `group` give a tuple even for one column.
        groups = [*(pattern.groupindex[name] for name in wanted), pattern.groupindex["status"]]
        always_there = {"vhost", "referer", "agent", "forwarded_for"}.isdisjoint(wanted)
        for number, line in enumerate(lines, 1):
            if match := pattern.match(line.lstrip()):
                texts = match.group(*groups)
                if always_there or None not in texts:
                    yield number, texts
                else:
                    skipped.add(number, f"has no {wanted[texts.index(None)]}", text=line)
            elif not line.isspace():
                skipped.add(number, "not in the common or combined log format", text=line)


# Numbers stay text, so that no digit of a time is lost to a float.
_decode_json = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode


def _record(line: str) -> dict[str, Any] | None:
    try:
        record = _decode_json(line.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


class JsonLines:
    """One object a line. A nested field is the column `outer.inner`."""

    name = "JSON Lines"

    def __init__(self, head: Iterable[str]) -> None:
        self._paths = {
            ".".join(path): path for line in head for path in self._leaves(_record(line) or {}, ())
        }
        self.columns = list(self._paths)

    @classmethod
    def _leaves(cls, record: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        for name, value in record.items():
            if isinstance(value, dict) and len(above) < 8:
                yield from cls._leaves(value, (*above, name))
            else:
                yield (*above, name)

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        paths = [self._paths[name] for name in wanted]
        for number, line in enumerate(lines, 1):
            record = _record(line)
            if record is None:
                if not line.isspace():
                    skipped.add(number, "not a JSON object", text=line)
                continue
            texts = []
            for path in paths:
                value: Any = record
                for name in path:
                    value = value.get(name) if isinstance(value, dict) else None
                if not isinstance(value, str):
                    skipped.add(number, f"has no text or number for {quoted('.'.join(path))}")
                    break
                texts.append(value)
            else:
                yield number, texts


def _cells(lines: Iterable[str], delimiter: str) -> Any:
    # TSV has no rule for quotes, so there a stray one is no error.
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=delimiter != "\t")


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(_cells([line], delimiter), [])]
    except csv.Error:
        return []


class Table:
    """CSV or TSV, with its header on line `header_line`."""

    def __init__(self, header: str, header_line: int) -> None:
        self.header_line = header_line
        self.delimiter = max(",;\t|", key=lambda delimiter: len(_split(header, delimiter)))
        self.columns = _split(header, self.delimiter)
        self.name = "TSV" if self.delimiter == "\t" else "CSV"

    def texts(self, line: str, wanted: Sequence[str]) -> list[str]:
        cells = dict(zip(self.columns, _split(line, self.delimiter), strict=False))
        return [cells.get(name, "") for name in wanted]

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        indexes = [self.columns.index(name) for name in wanted]
        needed, width = max(indexes) + 1, len(self.columns)
        reader = _cells(islice(lines, self.header_line, None), self.delimiter)
        last = self.header_line
        while True:
            try:
                for cells in reader:
                    first, last = last + 1, self.header_line + reader.line_num
                    if not "".join(cells).strip():
                        continue
                    if len(cells) < needed or (len(cells) > width and "".join(cells[width:]).strip()):
                        cause = f"has {counted(len(cells), 'cell')} where the header has {width}"
                        skipped.add(first, cause, text=self.delimiter.join(cells), lines=last - first + 1)
                    elif first != last and self.delimiter == "\t":
                        skipped.add(first, "a quote is not closed on its line", lines=last - first + 1)
                    else:
                        yield first, [cells[index] for index in indexes]
                return
            except csv.Error as error:
                first, last = last + 1, self.header_line + reader.line_num
                skipped.add(first, f"badly quoted ({error})", lines=last - first + 1)


def recognise(head: Sequence[str], wishes: Wishes, is_time: Callable[[str], bool]) -> Format:
    """The format of a file that starts with the lines `head`."""
    if head and all("\0" in line for line in head[:5]):
        raise InputError("line 1 is not UTF-8 text; if the file is UTF-16, add --encoding utf-16")
    # A title may look like a header ("Date,31 January"), so a header counts once a time stands below it.
    tables: list[tuple[Table, Sequence[str]]] = []
    for number, line in enumerate(head, 1):
        for table, time in reversed(tables[-3:]):
            if is_time(" ".join(table.texts(line, time))):
                return table
        if _record(line) is not None:
            return JsonLines(head)
        if AccessLog.fits(line):
            return AccessLog()
        table = Table(line, number)
        if found := wishes.time_among(table.columns):
            tables.append((table, found))
    if tables:
        return max((table for table, _ in tables), key=lambda table: len(table.columns))
    raise InputError(_unrecognised(head, wishes))


def _unrecognised(head: Sequence[str], wishes: Wishes) -> str:
    lines = [(number, line.strip()) for number, line in enumerate(head[:20], 1) if line.strip()]
    if not lines:
        return "the input is empty"
    number, line = lines[0]
    if re.match(r"\[\s*(\{|$)|\{$", line):
        return f"line {number} starts a JSON document; write one object a line, as jq -c '.[]' does"
    number, line = max(lines, key=lambda item: len(Table(item[1], 0).columns))
    wanted = (
        "a time column (name it with --time)" if wishes.time is None else f"the column {quoted(wishes.time)}"
    )
    return f"found no access log, no JSON Lines and no header with {wanted}; line {number} is {quoted(line)}"
