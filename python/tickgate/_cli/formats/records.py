"""Formats in which each line names its own fields: JSON Lines and logfmt."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from ..problems import Flagged
from .base import Row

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
        # Parsed only if the file proves to be JSON. An iterator then lets go of the lines.
        self._head = iter(head)

    @cached_property
    def _paths(self) -> dict[str, tuple[str, ...]]:
        return {".".join(path): path for line in self._head for path in self._leaves(_record(line) or {}, ())}

    @property
    def columns(self) -> list[str]:
        return list(self._paths)

    @classmethod
    def _leaves(cls, record: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        for name, value in record.items():
            if isinstance(value, dict) and len(above) < 8:
                yield from cls._leaves(value, (*above, name))
            else:
                yield (*above, name)

    def fits(self, line: str) -> bool:
        return _record(line) is not None

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        paths = [self._paths[name] for name in wanted]
        for number, line in enumerate(lines, 1):
            if (record := _record(line)) is not None:
                yield number, [_text_at(path, record) for path in paths]
            elif not line.isspace():
                skipped.add(number, "not a JSON object", text=line)


def _text_at(path: Sequence[str], value: Any) -> str | None:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    if isinstance(value, str):
        return value
    # Caddy writes each header as a list of its values.
    is_header = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return ", ".join(value) if is_header else None


_PAIR = re.compile(r'(?<![^\s\ufeff])([\w.@-]+)=(?:"([^"\\]*(?:\\.[^"\\]*)*)"?|(\S*))')
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?")


def _pairs(line: str) -> dict[str, str]:
    if not (first := _PAIR.search(line)):
        return {}
    pairs = {name: quoted or bare for name, quoted, bare in _PAIR.findall(line, first.start())}
    if time := _ISO_TIME.search(line, 0, first.start()):
        pairs.setdefault("logged_at", time[0])
    return pairs


class Logfmt:
    """Pairs such as `name=value`. A time before them, as Heroku writes, is the column `logged_at`."""

    name = "logfmt"

    def __init__(self, head: Iterable[str], has_time: Callable[[Sequence[str]], bool]) -> None:
        # Parsed only if no other format is chosen. An iterator then lets go of the lines.
        self._head = iter(head)
        self._has_time = has_time

    @cached_property
    def columns(self) -> list[str]:
        return list({name: None for line in self._head for name in _pairs(line)})

    def fits(self, line: str) -> bool:
        names = list(_pairs(line))
        return len(names) > 1 and self._has_time(names)

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            # A line with no pairs is a row too, so that --where can leave out an application's own output.
            if not line.isspace():
                yield number, list(map(_pairs(line).get, wanted))
