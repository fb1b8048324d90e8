"""`--where`: which lines count."""

import re
from collections.abc import Iterator, Sequence

from .columns import required
from .keys import without_ports
from .problems import InputError
from .text import quoted


class Condition:
    """A regular expression that must be found in a column. A line that lacks the column has it empty."""

    def __init__(self, wanted: str, pattern: re.Pattern[str], names: Sequence[str]) -> None:
        self._wanted, self._pattern = wanted, pattern
        column, *others = required("--where", wanted, names)
        if others:
            raise InputError(f"--where takes one column, not {quoted(wanted)}; repeat it for each")
        self.column = without_ports(column)
        self._is_plain_text = re.fullmatch(r"[\w./:-]+", pattern.pattern) is not None
        self._met_exactly = False
        self._met_in_part: str | None = None

    def holds(self, text: str | None) -> bool:
        value = self.column.clean(text or "")
        if not self._pattern.search(value):
            return False
        if value == self._pattern.pattern:
            self._met_exactly = True
        elif self._met_in_part is None:
            self._met_in_part = value
        return True

    def doubts(self) -> Iterator[str]:
        """`client=10.0.0.1` looks like a test of equality, but takes 10.0.0.15 too."""
        if self._is_plain_text and self._met_exactly and self._met_in_part is not None:
            exact = f"'{self._wanted}=^{self._pattern.pattern}$'"
            yield f"--where also took values such as {quoted(self._met_in_part)}; {exact} would not"
