"""Numbers, times and other people's text, as they are shown."""

from datetime import datetime, timedelta

SECOND = 10**9
#: The units in which the core prints a period, longest first.
NANOSECONDS = {
    "day": 86_400 * SECOND,
    "h": 3_600 * SECOND,
    "min": 60 * SECOND,
    "s": SECOND,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
#: Earlier times (before March 1973) are taken to count from an origin of their own.
FIRST_UNIX_TIME = 10**8 * SECOND


def printable(text: str) -> str:
    """Escapes all that a terminal could act on: control characters, direction marks and undecoded bytes."""
    return "".join(char if char.isprintable() else _escaped(char) for char in text)


def _escaped(char: str) -> str:
    return f"\\x{ord(char) - 0xDC00:x}" if "\udc80" <= char <= "\udcff" else ascii(char)[1:-1]


def clipped(text: str, length: int) -> str:
    text = printable(text[: length + 1])
    return text if len(text) <= length else text[: length - 3] + "..."


def quoted(text: str) -> str:
    return f'"{clipped(text, 60)}"'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_round_figures(count: int) -> str:
    """As a policy may spell it, such as `1500`, `20k` or `3M`."""
    for suffix, size in (("M", 10**6), ("k", 10**3)):
        if count >= 10_000 and count % size == 0:
            return f"{count // size}{suffix}"
    return str(count)


def percent(part: int, whole: int) -> str:
    """Never rounds to none or all."""
    if 0 < part * 1000 < whole:
        return "<0.1%"
    return ">99.9%" if 0 < (whole - part) * 1000 < whole else f"{part / whole:.1%}"


def duration(nanoseconds: int) -> str:
    """The two largest units, such as `1 h 30 min`."""
    parts: list[tuple[int, str]] = []
    for unit, length in NANOSECONDS.items():
        count, nanoseconds = divmod(nanoseconds, length)
        if count or parts:
            parts.append((count, unit))
    shown = [
        counted(count, unit) if unit == "day" else f"{count} {unit}" for count, unit in parts[:2] if count
    ]
    return " ".join(shown) or "0 s"


def moment(time: int, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    if time < FIRST_UNIX_TIME:
        return f"{time / SECOND:,.3f}".rstrip("0").rstrip(".") + " s"
    return (datetime(1970, 1, 1) + timedelta(seconds=time // SECOND)).strftime(layout)
