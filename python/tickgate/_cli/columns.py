"""Which columns hold the time, the key and the costs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .problems import InputError
from .text import clipped, quoted

# Most likely first, as `plain` spells them.
_TIMES = (
    *("timestamp", "time", "ts", "datetime", "timeiso8601", "timelocal", "timestampms", "timems", "tsms"),
    *(
        "timestampns",
        "timens",
        "unixtime",
        "epoch",
        "msec",
        "createdat",
        "eventtime",
        "starttime",
        "date",
        "t",
    ),
)
_KEYS = (
    *("key", "client", "clientip", "ip", "ipaddress", "remoteaddr", "remoteip", "remotehost", "clientid"),
    *("apikey", "user", "userid", "username", "host", "requestclientip", "requestremoteip"),
)

#: Columns whose values are joined (a time or a key) or summed (a cost).
Columns = tuple[str, ...]


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def find(wanted: str, names: Sequence[str]) -> Columns | None:
    """The columns that `wanted` names: one, or several with `+` between them."""
    for parts in ([wanted], wanted.split("+")):
        found = [_matching(part, names) for part in parts]
        if all(found):
            if twice := next((matches for matches in found if len(matches) > 1), None):
                raise InputError(f"{len(twice)} columns are called {quoted(twice[0])}; rename all but one")
            return tuple(matches[0] for matches in found)
    return None


def _matching(wanted: str, names: Sequence[str]) -> list[str]:
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if plain(name) == plain(wanted) != ""]


def _usual(usual: Iterable[str], names: Sequence[str]) -> Columns | None:
    present = {plain(name) for name in names}
    return next((find(wanted, names) for wanted in usual if wanted in present), None)


def listed(names: Sequence[str]) -> str:
    return clipped(", ".join(filter(None, names)), 300)


def _required(option: str, wanted: str, names: Sequence[str]) -> Columns:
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
        return [name for group in (self.time, self.key, *self.costs.values()) for name in group]


@dataclass(frozen=True)
class Wishes:
    """The user's `--time`, `--key` and `--cost`, and the units that the policies count."""

    time: str | None
    key: str | None
    costs: Sequence[str]
    units: Sequence[str]

    def time_among(self, names: Sequence[str]) -> Columns | None:
        if self.time is not None:
            return find(self.time, names)
        time, date = _usual(_TIMES, names), _usual(["date"], names)
        return date + time if date and time and plain(time[0]) == "time" else time

    def choose(self, names: Sequence[str]) -> Choice:
        time = self.time_among(names) if self.time is None else _required("--time", self.time, names)
        if time is None:
            raise InputError(f"name the time column with --time; there are: {listed(names)}")
        if self.key is None:
            key = _usual(_KEYS, names) or ()
        else:
            key = () if self.key == "none" else _required("--key", self.key, names)
        return Choice(time, key, self._costs(names))

    def _costs(self, names: Sequence[str]) -> dict[str, Columns]:
        given: dict[str, Columns] = {}
        for option in self.costs:
            unit, equals, wanted = option.rpartition("=")
            unit = unit.strip().lower() if equals else self._unit_fed_by(wanted)
            if unit not in self.units:
                raise InputError(f"--cost: no policy counts {quoted(unit)}, only {listed(self.units)}")
            if unit in given:
                raise InputError(f"--cost is given twice for {unit}; to add columns up, write --cost A+B")
            given[unit] = () if wanted == "1" else _required("--cost", wanted, names)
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
        found = None if unit == "requests" else find(unit, names)
        if self._weighed_units == [unit]:
            found = found or find("cost", names)
        if found is None and unit != "requests":
            raise InputError(
                f"name the column of {unit} with --cost {unit}=COLUMN; there are: {listed(names)}"
            )
        return found or ()
