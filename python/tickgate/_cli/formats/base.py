"""What every format offers."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from ..problems import Flagged

#: A line number, and the text of each column that was asked for, or `None` if the line lacks it.
Row = tuple[int, Sequence[str | None]]


class Format(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> Sequence[str]: ...

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]: ...
