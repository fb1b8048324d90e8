"""How to read a file, as told from its first lines."""

from collections.abc import Iterator, Sequence

from .columns import Choice, Wishes
from .dates import order_of
from .formats import recognise
from .keys import KeyChoice
from .problems import Flagged
from .values import is_time
from .where import Condition

_HEAD_LINES, _HEAD_CHARACTERS = 1000, 4_000_000


def head_of(lines: Iterator[str]) -> list[str]:
    """Takes the lines from which the format and the columns are told."""
    head: list[str] = []
    length = 0
    while len(head) < _HEAD_LINES and length < _HEAD_CHARACTERS and (line := next(lines, "")):
        head.append(line)
        length += len(line)
    return head


class Plan:
    """The format and the columns of a file that starts with `head`."""

    def __init__(self, head: Sequence[str], wishes: Wishes) -> None:
        self.wishes = wishes
        self.format = recognise(head, wishes, lambda text: is_time(text, wishes.time_format))
        names = self.format.columns
        time = wishes.choose_time(names)
        self.conditions = [Condition(wanted, pattern, names) for wanted, pattern in wishes.where]
        key = KeyChoice(wishes.key, names, lambda wanted: self._sample(head, wanted))
        self.choice = Choice(time, key.columns, wishes.choose_costs(names))
        self.forwarded, self.key_doubts = key.forwarded, key.doubts
        self.date_order = order_of(self._sample(head, [time[0].name])[time[0].name])

    def _sample(self, head: Sequence[str], wanted: Sequence[str]) -> dict[str, list[str]]:
        """The texts in the head's rows that `--where` keeps, or in all its rows if it keeps none."""
        asked = [*wanted, *(condition.column.name for condition in self.conditions)]
        rows = [texts for _, texts in self.format.rows(iter(head), asked, Flagged())] if wanted else []
        rows = [texts for texts in rows if self.keeps(texts[len(wanted) :])] or rows
        return {name: [texts[at] or "" for texts in rows] for at, name in enumerate(wanted)}

    def keeps(self, texts: Sequence[str | None]) -> bool:
        return all(map(Condition.holds, self.conditions, texts))
