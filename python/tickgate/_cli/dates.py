"""Dates with a time of day, in each way of writing them that has only one meaning."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import lru_cache

from .text import SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_ZONE = r" ?(?P<zone>Z|(?:UTC|GMT)?(?:[+-]\d\d(?::?[0-5]\d)?)?)"
_WRITTEN = re.compile(
    r"(?P<date>.{5,40}?)[T\s:_](?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    rf"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d+))?)?(?:\s?(?P<half>[ap])\.?m\.?)?{_ZONE}"
    # A zone's name may follow its offset, and `date` writes the year last.
    r"(?:(?<=[+-]\d{4}) (?:[a-z]{2,5}|\([\w ]+\))| UTC)?(?P<year> \d{4})?",
    re.IGNORECASE,
)
_RUN_TOGETHER = re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)")
_IDLE_WORD = re.compile(r"at|st|nd|rd|th|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?")
_LAYOUTS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %B %Y", "%B %d %Y", "%Y %B %d")
_NUMBERED = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.]\d{4}")


def order_of(texts: Iterable[str]) -> str | None:
    """The layout of dates such as 01/02/2025, if one like 31/01/2025 among them leaves only one."""
    dates = [match for text in texts if (match := _NUMBERED.match(text))]
    day_first, month_first = (any(int(date[place]) > 12 for date in dates) for place in (1, 2))
    return None if day_first == month_first else "%d %m %Y" if day_first else "%m %d %Y"


def written_time(text: str, order: str | None) -> int | None:
    """Unix nanoseconds, or `None` if the text is not a date and a time. `order` is from `order_of`."""
    if not (
        match := _WRITTEN.fullmatch(text)
        or _WRITTEN.fullmatch(_RUN_TOGETHER.sub(r"\1-\2-\3T\4:\5:\6", text, 1))
    ):
        return None
    date, hour, minute, second, fraction, half, zone, year = match.groups("")
    if half and not 1 <= int(hour) <= 12:
        raise ValueError("does not exist")
    minutes = (int(hour) % 12 + 12 * (half in "pP") if half else int(hour)) * 60 + int(minute)
    return (
        _midnight(date + year, zone, order) + minutes * 60 * SECOND + int(second + fraction[:9].ljust(9, "0"))
    )


@lru_cache(maxsize=64)
def _midnight(date: str, zone: str, order: str | None) -> int:
    is_numbered = _NUMBERED.match(date) is not None
    if is_numbered and order is None:
        raise ValueError("could have its day or its month first (see --time-format)")
    words = [word for word in re.findall(r"[^\W\d_]+|\d+", date.lower()) if not _IDLE_WORD.fullmatch(word)]
    text = " ".join("sep" if word == "sept" else word for word in words)
    offset = zone.upper().lstrip("ZUTCGM").replace(":", "") or "+00"
    for layout in [order] if order and is_numbered else _LAYOUTS:
        with suppress(ValueError):
            east = timezone(timedelta(hours=int(offset[:3]), minutes=int(offset[0] + (offset[3:] or "0"))))
            return since_epoch(datetime.strptime(text, layout).replace(tzinfo=east))
    if not re.search(r"\d{4}", date):
        raise ValueError("has no year of four digits (see --time-format)")
    raise ValueError("does not exist, or is not written in a known way (see --time-format)")


def since_epoch(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1) * 1000
