"""Finds the columns that the user named, and those of the time and the costs."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .names import SYNONYMS, SYNONYMS_BESIDE, TIMES, plain
from .problems import InputError
from .text import clipped, quoted

_ORIGIN = re.compile(r"^\w+://[^/]*")


@dataclass(frozen=True)
class Column:
    name: str
    #: From the column's text to the value that was meant.
    clean: Callable[[str], str] = str.strip


#: Columns whose values are joined (a time or a key) or summed (a cost).
Columns = tuple[Column, ...]


def joined(columns: Columns) -> str:
    """As an option would name them."""
    return "+".join(column.name for column in columns)


def find(wanted: str, names: Sequence[str]) -> Columns | None:
    """The columns that `wanted` names: one, or several with `+` between them."""
    for parts in ([wanted], wanted.split("+")):
        found = [_matching(part, names) or _synonym(plain(part), names) for part in parts]
        if all(found):
            if twice := next((matches for matches in found if len(matches) > 1), None):
                raise InputError(
                    f"{len(twice)} columns are called {quoted(twice[0].name)}; rename all but one"
                )
            return tuple(matches[0] for matches in found)
    return None


def _matching(wanted: str, names: Sequence[str]) -> list[Column]:
    exact = [name for name in names if name == wanted]
    return list(map(Column, exact or [name for name in names if plain(name) == plain(wanted) != ""]))


def _synonym(wanted: str, names: Sequence[str]) -> list[Column]:
    synonyms = list(SYNONYMS.get(wanted, ()))
    if wanted in SYNONYMS_BESIDE and SYNONYMS_BESIDE[wanted][1] in names:
        synonyms.insert(0, SYNONYMS_BESIDE[wanted][0])
    found = _usual(synonyms, names) or ()
    return [Column(column.name, _path_of) if wanted == "path" else column for column in found]


def _path_of(url: str) -> str:
    return _ORIGIN.sub("", url.strip().partition("?")[0])


def _usual(usual: Iterable[str], names: Sequence[str]) -> Columns | None:
    present = {plain(name) for name in names}
    return next((find(wanted, names) for wanted in usual if wanted in present), None)


def listed(names: Sequence[str]) -> str:
    return clipped(", ".join(filter(None, names)), 300)


def required(option: str, wanted: str, names: Sequence[str]) -> Columns:
    if found := find(wanted, names):
        return found
    raise InputError(f"{option}: there is no column {quoted(wanted)}; there are: {listed(names)}")


@dataclass(frozen=True)
class Choice:
    """The columns that a run reads. A unit that is not in `costs` costs 1 a request."""

    time: Columns
    key: Columns
    costs: dict[str, Columns]

    @property
    def names(self) -> list[str]:
        return [column.name for group in (self.time, self.key, *self.costs.values()) for column in group]

    def __str__(self) -> str:
        roles = [("time", self.time), ("key", self.key), *self.costs.items()]
        return ", ".join(f"{role}={joined(columns) or 'none'}" for role, columns in roles)


@dataclass(frozen=True)
class Wishes:
    """The user's options for reading a log, and the units that the policies count."""

    units: Sequence[str]
    time: str | None = None
    key: str | None = None
    costs: Sequence[str] = ()
    where: Sequence[tuple[str, re.Pattern[str]]] = ()
    pattern: re.Pattern[str] | None = None
    time_format: str | None = None
    #: How many nanoseconds a line may be behind the latest time above it. `None` is any number.
    window: int | None = 0
    strict: bool = False

    def time_among(self, names: Sequence[str]) -> Columns | None:
        if self.time is not None:
            return find(self.time, names)
        time, date = _usual(TIMES, names), _usual(["date"], names)
        return date + time if date and time and plain(time[0].name) == "time" else time

    def choose_time(self, names: Sequence[str]) -> Columns:
        time = self.time_among(names) if self.time is None else required("--time", self.time, names)
        if time is None:
            raise InputError(f"name the time column with --time; there are: {listed(names)}")
        return time

    def choose_costs(self, names: Sequence[str]) -> dict[str, Columns]:
        given: dict[str, Columns] = {}
        for option in self.costs:
            unit, equals, wanted = option.rpartition("=")
            unit = unit.strip().lower() if equals else self._unit_fed_by(wanted)
            if unit not in self.units:
                raise InputError(f"--cost: no policy counts {quoted(unit)}, only {listed(self.units)}")
            if unit in given:
                raise InputError(f"--cost is given twice for {unit}; to add columns up, write --cost A+B")
            given[unit] = () if wanted == "1" else required("--cost", wanted, names)
        for unit in self.units:
            if unit not in given:
                given[unit] = self._usual_cost(unit, names)
        return {unit: columns for unit, columns in given.items() if columns}

    @property
    def _weighed_units(self) -> list[str]:
        """The units that a cost with no unit could be meant for: `requests` only if there is no other."""
        return [unit for unit in self.units if unit != "requests"] or ["requests"]

    def _unit_fed_by(self, wanted: str) -> str:
        units = self._weighed_units
        if wanted.lower() in units:
            return wanted.lower()
        if len(units) > 1:
            raise InputError(
                f"--cost: say which of {listed(units)} it is for, as in --cost {units[0]}={wanted}"
            )
        return units[0]

    def _usual_cost(self, unit: str, names: Sequence[str]) -> Columns:
        wanted = [] if unit == "requests" else [unit]
        if self._weighed_units == [unit]:
            # A column called `cost` goes after the unit's own, but before its synonyms.
            wanted.insert(bool(_matching(unit, names)), "cost")
        found = next(filter(None, (find(name, names) for name in wanted)), None)
        if found is None and unit != "requests":
            raise InputError(
                f"name the column of {unit} with --cost {unit}=COLUMN; there are: {listed(names)}"
            )
        return found or ()
