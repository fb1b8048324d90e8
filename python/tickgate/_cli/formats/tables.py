"""CSV and TSV."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from ..problems import Flagged
from ..text import counted
from .base import Row


def _cells(lines: Iterable[str], delimiter: str) -> Any:
    # TSV has no rule for quotes, so there a stray one is no error.
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=delimiter != "\t")


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(_cells([line], delimiter), [])]
    except csv.Error:
        return []


def split_header(line: str) -> tuple[str, list[str]]:
    """The delimiter that gives the most names, and those."""
    return max(((delimiter, _split(line, delimiter)) for delimiter in ",;\t|"), key=lambda item: len(item[1]))


class Table:
    """CSV or TSV, with its header on line `header_line` and its time in the columns `time`."""

    def __init__(
        self, header: str, header_line: int, time: Sequence[str], is_time: Callable[[str], bool]
    ) -> None:
        self.header_line = header_line
        self._delimiter, self.columns = split_header(header)
        self.name = "TSV" if self._delimiter == "\t" else "CSV"
        self._time, self._is_time = time, is_time

    def fits(self, line: str) -> bool:
        """Whether the line has a time where a row would."""
        cells = dict(zip(self.columns, _split(line, self._delimiter), strict=False))
        return self._is_time(" ".join(cells.get(name, "") for name in self._time))

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        indexes = [self.columns.index(name) for name in wanted]
        needed, width = max(indexes) + 1, len(self.columns)
        reader = _cells(islice(lines, self.header_line, None), self._delimiter)
        last = self.header_line
        while True:
            try:
                for cells in reader:
                    first, last = last + 1, self.header_line + reader.line_num
                    if not "".join(cells).strip():
                        continue
                    if first != last and self._has_swallowed_rows(cells):
                        skipped.add(first, "a quote is not closed on its line", lines=last - first + 1)
                    elif len(cells) < needed or (len(cells) > width and "".join(cells[width:]).strip()):
                        cause = f"has {counted(len(cells), 'cell')} where the header has {width}"
                        skipped.add(first, cause, text=self._delimiter.join(cells), lines=last - first + 1)
                    else:
                        yield first, [cells[index] for index in indexes]
                return
            except csv.Error as error:
                first, last = last + 1, self.header_line + reader.line_num
                skipped.add(first, f"badly quoted ({error})", lines=last - first + 1)

    def _has_swallowed_rows(self, cells: Sequence[str]) -> bool:
        """Two stray quotes make valid CSV, with all the rows between them in one cell."""
        below = self._delimiter.join(cells).splitlines()[1:]
        return self._delimiter == "\t" or all(
            line.count(self._delimiter) >= len(self.columns) - 1 and self.fits(line)
            for line in below
            if line.strip()
        )
