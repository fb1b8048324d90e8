"""Lines that a regular expression takes apart: a known layout, or the user's `--pattern`."""

import re
from collections.abc import Callable, Iterator, Sequence
from operator import methodcaller

from ..problems import Flagged
from .base import Row
from .layouts import TARGET, Layout

# The lookahead keeps a long margin from being tried again at each shorter length.
_MARGIN = r"[\s\ufeff]*(?=[^\s\ufeff])"


class Patterned:
    def __init__(self, layout: Layout) -> None:
        self.name, self._mismatch = layout.name, layout.mismatch
        self._start = re.compile(f"{_MARGIN}{layout.start}", re.ASCII)
        whole = f"{self._start.pattern}(?:{layout.rest})?".replace(TARGET, f"(?={layout.target})")
        self._whole = re.compile(whole, re.ASCII)
        self.columns = list(self._whole.groupindex)

    def fits(self, line: str) -> bool:
        return self._start.match(line) is not None

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        pattern = self._start if self._start.groupindex.keys() >= set(wanted) else self._whole
        return _rows(
            lines, pattern.match, [pattern.groupindex[name] for name in wanted], skipped, self._mismatch
        )


class OwnPattern:
    name = "--pattern"

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern = pattern
        self.columns = list(pattern.groupindex)

    def rows(self, lines: Iterator[str], wanted: Sequence[str], skipped: Flagged) -> Iterator[Row]:
        groups = [self._pattern.groupindex[name] for name in wanted]
        # So that `^` and `$` mean what they seem to in a file from Windows.
        bare = (line.lstrip("\ufeff").rstrip("\r\n") for line in lines)
        return _rows(bare, self._pattern.search, groups, skipped, "does not match --pattern")


def _rows(
    lines: Iterator[str],
    find: Callable[[str], re.Match[str] | None],
    groups: Sequence[int],
    skipped: Flagged,
    mismatch: str,
) -> Iterator[Row]:
    # `group` gives a tuple only for two or more.
    texts_of = methodcaller("group", *groups) if len(groups) > 1 else lambda match: [match[groups[0]]]
    for number, line in enumerate(lines, 1):
        if match := find(line):
            yield number, texts_of(match)
        elif line.strip():
            skipped.add(number, mismatch, text=line)
