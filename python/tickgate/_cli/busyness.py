"""The report of `tickgate suggest`: how busy keys get, and then the proposals."""

from collections.abc import Iterator
from fractions import Fraction
from math import log10

from . import report
from .chart import BLUE, BOLD, DIM, RED, Screen
from .suggest import Suggestion
from .text import counted, duration, in_round_figures

#: The percentiles that are drawn, each in a lighter shade than the one before.
_SHADES = {Fraction(50, 100): "█", Fraction(90, 100): "▓", Fraction(99, 100): "▒", Fraction(1): "░"}
_LABEL_WIDTH = 10


def as_text(suggestion: Suggestion, top: int, screen: Screen, *, chart: bool) -> Iterator[str]:
    outcome = suggestion.outcome
    yield from report.heading(outcome, screen)
    yield ""
    yield from _percentiles(suggestion, screen)
    if chart:
        yield ""
        yield from _bars(suggestion, screen)
    if top and outcome.traffic.choice.key:
        yield ""
        yield screen.paint("Heaviest keys", BOLD)
        heaviest = [
            (f"in 1 {period}", report.most(peaks.by_key, top)) for period, peaks in suggestion.peaks.items()
        ]
        yield from report.key_lists(heaviest, screen)
    yield ""
    yield screen.paint(
        f"The tightest limits that leave {_percent(suggestion.spare)} of keys untouched, best first", BOLD
    )
    yield from (screen.paint(note, DIM) for note in _notes(suggestion))
    yield ""
    yield from report.results(outcome, top, screen)


def _percent(share: Fraction) -> str:
    return f"{float(share * 100):.10g}%"


def _percentiles(suggestion: Suggestion, screen: Screen) -> Iterator[str]:
    shares = sorted({*_SHADES, suggestion.spare})
    yield screen.paint(f"The most {suggestion.peaks['s'].unit} from one key, by percentile of keys", BOLD)
    rows = [[("", ""), *((_percent(share), BOLD) for share in shares)]]
    for period, peaks in suggestion.peaks.items():
        rows.append([(f"in 1 {period}", ""), *((f"{peak:,}", "") for peak in peaks.percentiles(shares))])
    yield from report.table(rows, "<" + ">" * len(shares), screen)


def _bars(suggestion: Suggestion, screen: Screen) -> Iterator[str]:
    """A bar for each period, on a logarithmic scale, as the heaviest key may be far beyond the rest."""
    ends = {period: peaks.percentiles(_SHADES) for period, peaks in suggestion.peaks.items()}
    decades = len(str(max(map(max, ends.values()))))
    per_decade = max((screen.width - _LABEL_WIDTH - 1) // decades, 1)
    for period, amounts in ends.items():
        bar, length = "", 0
        for shade, amount in zip(_SHADES.values(), amounts, strict=True):
            end = round(log10(amount) * per_decade) + 1 if amount else 0
            bar += screen.paint(shade * (end - length), RED if shade == "░" else BLUE)
            length = end
        yield f"in 1 {period}".ljust(_LABEL_WIDTH) + bar
    # The longest labels are 1000 and those of many millions.
    every = -(-max(decades - 4, 5) // per_decade)
    labels = "".join(
        in_round_figures(10**decade).ljust(per_decade * every) for decade in range(0, decades, every)
    )
    legend = "  ".join(f"{shade} {_percent(share)}" for share, shade in _SHADES.items())
    for line in ("┬".ljust(per_decade, "─") * decades, labels.rstrip(), f"{legend} of keys"):
        yield " " * _LABEL_WIDTH + screen.paint(line, DIM)


def _notes(suggestion: Suggestion) -> Iterator[str]:
    keys = len(suggestion.peaks["s"].by_key)
    if suggestion.allowed:
        yield f"Up to {suggestion.allowed:,} of {counted(keys, 'key')} may be denied."
    elif keys > 1 and suggestion.spare < 1:
        yield f"Of {keys:,} keys that is every one, the heaviest too. A lower --spare would limit it."
    if suggestion.unseen:
        period = duration(suggestion.peaks[suggestion.unseen[0]].period)
        yield f"The log is too short to show a limit for {period} or more."
