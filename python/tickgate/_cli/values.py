"""Times and costs, from text to exact integers. Whatever could be read in two ways is a `ValueError`."""

import re
from collections.abc import Callable
from datetime import datetime, timezone
from decimal import Decimal
from functools import lru_cache, partial

from .dates import order_of, since_epoch, written_time
from .text import FIRST_UNIX_TIME, NANOSECONDS, SECOND, quoted

MAX_COST = 999_999_999_999_999
_MAX_TIME = 2**63 - 1
_TIME_UNITS = ("s", "ms", "us", "ns")
_LOG_SECONDS = {f":{second:02} ": second * SECOND for second in range(60)}
_NUMBER = re.compile(r"\d{1,30}(?:[.,]\d{0,30})?(?:e[+-]?\d\d?)?", re.I | re.A)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:([,.])\d{3}(?:\1\d{3}){1,5}|(?:\s\d{3}){1,6})")


def time_reader(layout: str | None, column: str, date_order: str | None = None) -> Callable[[str], int]:
    """Gives nanoseconds. `layout` is a unit or a `strptime` format; a column like `time_ms` has its unit."""
    if layout is None or layout in _TIME_UNITS:
        named = re.search(r"(?:[\W_]|(?<=[a-z])(?=[A-Z]))(?i:([mun]s))\W*$", column)
        parse = partial(_standard_time, layout or (named[1].lower() if named else None), date_order)
    else:
        parse = partial(_formatted_time, layout)

    @lru_cache(maxsize=512)
    def read(text: str) -> int:
        # An access log's 31/Jan/2025:12:00:05 +0000 is a minute, which is likely to be cached, and a second.
        second = _LOG_SECONDS.get(text[17:21])
        if second is not None and text[2] == "/" and layout is None:
            try:
                if (time := read(text[:17] + text[20:]) + second) <= _MAX_TIME:
                    return time
            except ValueError:
                pass  # The error should quote the whole text.
        try:
            time = parse(text.strip())
            if not 0 <= time <= _MAX_TIME:
                raise ValueError("is not within the years 1970 to 2262")
        except ValueError as error:
            raise ValueError(f"the time {quoted(text)} {error}") from None
        return time

    return read


def is_time(text: str, layout: str | None) -> bool:
    try:
        time_reader(layout, "", order_of([text]))(text)
    except ValueError:
        return False
    return True


def _standard_time(unit: str | None, date_order: str | None, text: str) -> int:
    if (":" in text or "T" in text) and (time := written_time(text, date_order)) is not None:
        return time
    number = int(text) if text.isdecimal() and len(text) < 20 else _number(text)
    if number is None:
        raise ValueError("is not a Unix time, nor a date and time in a known form (see --time-format)")
    return int(number * NANOSECONDS[unit or _unix_unit(number)])


def _unix_unit(number: int | Decimal) -> str:
    if number * SECOND <= _MAX_TIME:
        return "s"
    for unit in _TIME_UNITS[1:]:
        # From 1979 on, which keeps out dates that are run together, such as 202401311200.
        if 3 * FIRST_UNIX_TIME <= number * NANOSECONDS[unit] <= _MAX_TIME:
            return unit
    raise ValueError("is not a Unix time in s, ms, us or ns (see --time-format)")


def _formatted_time(layout: str, text: str) -> int:
    try:
        time = datetime.strptime(text, layout)
    except (ValueError, re.error):
        raise ValueError(f"does not fit --time-format {quoted(layout)}") from None
    return since_epoch(time if time.tzinfo else time.replace(tzinfo=timezone.utc))


def read_cost(text: str) -> int:
    """A whole number, or `-`, which access logs write for no bytes."""
    if text.isdecimal() and len(text) <= 15:
        return int(text)
    try:
        number = 0 if text.strip() == "-" else _number(text.strip(), points=",.")
        if number is None or number != int(number) or number > MAX_COST:
            raise ValueError(f"is not a whole number from 0 to {MAX_COST:,}")
    except ValueError as error:
        raise ValueError(f"the cost {quoted(text)} {error}") from None
    return int(number)


def _number(text: str, points: str = ",") -> Decimal | None:
    """`points` are the marks that are ambiguous in a number such as 1,234."""
    if _THOUSANDS.fullmatch(text):
        return Decimal(re.sub(r"\D", "", text))
    if not _NUMBER.fullmatch(text):
        return None
    if re.fullmatch(rf"[1-9]\d?\d?[{points}]\d\d\d", text):
        raise ValueError("could be thousands or a fraction; write it without grouping")
    number = Decimal(text.replace(",", "."))
    if int(number.as_tuple().exponent) > 0:
        raise ValueError("may have lost its last digits; write it in full")
    return number
