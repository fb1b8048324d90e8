"""Admitted and denied traffic over time, as stacked bars of text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from .text import NANOSECONDS, SECOND, duration, moment, printable
from .timeline import is_round
from .trial import Trial

BOLD, DIM, BLUE, RED, _ON_RED = "1", "2", "34", "31", "41"
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_DENIED_WITHOUT_COLOUR = "░"
_AXIS_WIDTH = 8
_LABEL_WIDTH = 14


@dataclass(frozen=True)
class Screen:
    width: int
    colour: bool

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text


def charts(trials: Sequence[Trial], screen: Screen) -> Iterator[str]:
    """One chart for each trial, on one scale and above one time axis."""
    room = max(screen.width - _AXIS_WIDTH - 1, 20)
    height = max(3, 8 // len(trials))
    binned = [trial.timeline.columns(room) for trial in trials]
    start, step, counts = binned[0]
    top = max(map(sum, counts))
    stretch = min(room // len(counts), 8)
    denied = screen.paint("█", RED) if screen.colour else _DENIED_WITHOUT_COLOUR
    yield f"Requests per {duration(step)}:  {screen.paint('█', BLUE)} admitted  {denied} denied"
    for trial, (_, _, counts) in zip(trials, binned, strict=True):
        yield ""
        yield " " * _AXIS_WIDTH + screen.paint(printable(trial.policy), BOLD)
        bars = [_bar(*count, top, height, screen.colour) for count in counts for _ in range(stretch)]
        for row in reversed(range(height)):
            label = f"{_short(top)} ┤" if row == height - 1 else "│"
            runs = groupby((bar[row] for bar in bars), key=lambda cell: cell[1])
            cells = "".join(screen.paint("".join(glyph for glyph, _ in run), style) for style, run in runs)
            yield (screen.paint(label.rjust(_AXIS_WIDTH), DIM) + cells).rstrip()
    for line in _time_axis(start, step, len(counts), stretch):
        yield screen.paint(line, DIM)


def _short(count: int) -> str:
    return f"{count:,}" if count < 10**5 else f"{count // 1000}k" if count < 10**8 else f"{count // 10**6}M"


def _bar(admitted: int, denied: int, top: int, height: int, colour: bool) -> list[tuple[str, str]]:
    """(glyph, style) from the bottom up. A cell can show only two of admitted, denied and empty."""
    total = -(-(admitted + denied) * height * 8 // top)
    lower = total * admitted // (admitted + denied) if total else 0
    lower = max(lower, admitted > 0)
    cells = []
    for floor in range(0, height * 8, 8):
        below, filled = min(max(lower - floor, 0), 8), min(max(total - floor, 0), 8)
        if below == filled:
            cells.append((_EIGHTHS[filled], BLUE if filled else ""))
        elif below and filled == 8 and colour:
            cells.append((_EIGHTHS[below], f"{BLUE};{_ON_RED}"))
        elif below * 2 > filled:
            cells.append((_EIGHTHS[filled], BLUE))
        else:
            cells.append((_EIGHTHS[filled] if colour else _DENIED_WITHOUT_COLOUR, RED))
    return cells


def _time_axis(start: int, step: int, bars: int, stretch: int) -> tuple[str, str]:
    """Ticks at round times, with room between them for their labels."""
    every = -(-_LABEL_WIDTH // stretch)
    while every * step % SECOND or not is_round(every * step):
        every += 1
    day = NANOSECONDS["day"]
    layout = "%H:%M:%S" if every * step % NANOSECONDS["min"] else "%H:%M"
    if step * bars > day:
        layout = "%b %d %H:%M" if every * step % day else "%Y-%m-%d"
    ticks = [bar for bar in range(bars) if (start // step + bar) % every == 0] or [0]
    axis = "".join(("┬" if bar in ticks else "─").ljust(stretch, "─") for bar in range(bars))
    labels = ""
    for bar in ticks:
        label = moment(start + bar * step, layout)
        if not labels or bar * stretch + len(label) <= len(axis):
            labels = labels.ljust(bar * stretch) + label
    return "└".rjust(_AXIS_WIDTH) + axis, " " * _AXIS_WIDTH + labels
