"""The W3C extended format of IIS and CloudFront."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ..problems import Flagged
from ..text import counted
from .base import Row

_FIELDS = re.compile(r"\ufeff?#Fields:(.*)", re.IGNORECASE)
_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


def _named_by(line: str) -> list[str]:
    directive = _FIELDS.match(line)
    return directive[1].split() if directive else []


class W3c:
    """A `#Fields:` line names the columns of those below it. IIS writes another whenever it restarts."""

    name = "W3C log"

    def __init__(self, head: Iterable[str]) -> None:
        self.columns = list({name: None for line in head for name in _named_by(line)})

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        names: list[str] = []
        indexes: list[int | None] = []
        for number, line in enumerate(lines, 1):
            if line.startswith(("#", "\ufeff#")):
                names = _named_by(line) or names
                indexes = [names.index(name) if name in names else None for name in wanted]
            elif not line.isspace():
                cells = line.rstrip("\r\n").split("\t") if "\t" in line else line.split()
                if len(cells) != len(names):
                    cells = [quoted or bare for quoted, bare in _CELL.findall(line)]
                if len(cells) == len(names):
                    yield number, [None if index is None else cells[index] for index in indexes]
                else:
                    cause = f"has {counted(len(cells), 'field')} where #Fields names {len(names)}"
                    skipped.add(number, cause, text=line)
