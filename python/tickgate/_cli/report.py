"""The outcome of a replay, for people and as JSON."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

from tickgate import Rule

from .chart import BOLD, DIM, RED, Screen, charts
from .columns import listed
from .formats import Table
from .peak import Peak
from .problems import Flagged
from .replay import MAX_COUNTED_KEYS, Outcome
from .text import FIRST_UNIX_TIME, clipped, counted, duration, moment, percent, printable
from .trial import Trial

#: Text and its style.
_Cell = tuple[str, str]


def _most_denied(trial: Trial, top: int) -> list[tuple[str, int]]:
    return heapq.nsmallest(top, trial.denials.items(), key=lambda item: (-item[1], item[0]))


def as_json(outcome: Outcome, top: int) -> list[dict[str, Any]]:
    return [
        {
            "policy": trial.policy,
            "admitted": trial.admitted,
            "denied": trial.denied,
            "keys_affected": len(trial.denials),
            "most_denied": [{"key": key, "denied": denied} for key, denied in _most_denied(trial, top)],
            "rules": [
                {"rule": rule.text, "most_admitted": peak.amount, "key": peak.key}
                for rule, peak in trial.peaks
            ],
            "skipped_lines": outcome.traffic.skipped.count,
            "late_lines": outcome.traffic.late.count,
        }
        for trial in outcome.trials
    ]


def as_text(outcome: Outcome, top: int, screen: Screen, *, chart: bool) -> Iterator[str]:
    yield from _heading(outcome, screen)
    if chart:
        yield ""
        yield from charts(outcome.trials, screen)
    yield ""
    yield from _totals(outcome.trials, screen)
    if top and outcome.traffic.choice.key and any(trial.denied for trial in outcome.trials):
        yield ""
        yield from _denied_keys(outcome.trials, top, screen)


def _heading(outcome: Outcome, screen: Screen) -> Iterator[str]:
    traffic, choice, timeline = outcome.traffic, outcome.traffic.choice, outcome.trials[0].timeline
    keys = f"over {MAX_COUNTED_KEYS:,} keys" if outcome.keys is None else counted(outcome.keys, "key")
    span = duration(timeline.last - timeline.first)
    name = screen.paint(printable(outcome.name), BOLD)
    yield f"{name}: {counted(traffic.count, 'request')} from {keys} in {span}"
    start = moment(timeline.first) + (" UTC" if timeline.first >= FIRST_UNIX_TIME else "")
    columns = {"time": choice.time, "key": choice.key or ("none",), **choice.costs}
    used = ", ".join(f"{role}={'+'.join(names)}" for role, names in columns.items())
    yield screen.paint(printable(f"{traffic.format.name} from {start}; {used}"), DIM)
    if traffic.reordered:
        within = "" if traffic.window is None else f", within a window of {duration(traffic.window)}"
        yield screen.paint(f"{counted(traffic.reordered, 'line')} put in order{within}", DIM)
    for flagged, fate in ((traffic.skipped, "skipped"), (traffic.late, "outside the reordering window")):
        if flagged.count:
            yield screen.paint(f"{counted(flagged.count, 'line')} {fate}", RED)


def _totals(trials: Sequence[Trial], screen: Screen) -> Iterator[str]:
    titles = (
        ("", "", "", "", "Keys", "Most admitted"),
        ("Policy", "Admitted", "Denied", "", "affected", "for one key"),
    )
    rows = [[(title, BOLD) for title in line] for line in titles]
    for trial in trials:
        style = RED if trial.denied else ""
        first, *others = (_peak(rule, peak) for rule, peak in trial.peaks)
        rows.append(
            [
                (printable(trial.policy), ""),
                (f"{trial.admitted:,}", ""),
                (f"{trial.denied:,}", style),
                (percent(trial.denied, trial.admitted + trial.denied), style),
                (f"{len(trial.denials):,}", ""),
                first,
            ]
        )
        rows += ([*[("", "")] * 5, peak] for peak in others)
    return _table(rows, "<>>>>>", screen)


def _peak(rule: Rule, peak: Peak) -> _Cell:
    unit = "" if rule.unit == "requests" else f" {rule.unit}"
    return f"{peak.amount:,}{unit} in {duration(peak.period)}", ""


def _denied_keys(trials: Sequence[Trial], top: int, screen: Screen) -> Iterator[str]:
    yield screen.paint("Most denied keys", BOLD)
    indent = min(max(len(printable(trial.policy)) for trial in trials), screen.width // 2)
    for trial in trials:
        line = printable(trial.policy).ljust(indent)
        used = len(line)
        for key, denied in _most_denied(trial, top):
            shown, count = clipped(key, 48), f"({denied:,})"
            length = len(shown) + len(count) + 3
            if used + length > screen.width:
                yield line
                line, used = " " * indent, indent
            line += f"  {shown} {screen.paint(count, DIM)}"
            used += length
        yield line if trial.denied else f"{line}  none"


def _table(rows: list[list[_Cell]], aligns: str, screen: Screen) -> Iterator[str]:
    widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, aligns, widths, strict=True)
        yield "  ".join(
            screen.paint(f"{text:{align}{width}}", style) for (text, style), align, width in cells
        )


def warnings(outcome: Outcome, *, key_given: bool, time_format_given: bool) -> Iterator[str]:
    """All that was assumed or passed over, for standard error."""
    traffic = outcome.traffic
    if isinstance(traffic.format, Table) and traffic.format.header_line > 1:
        yield f"took line {traffic.format.header_line} for the header, and ignored what is above it"
    if not traffic.choice.key and not key_given:
        yield "found no key column, so all requests share one key"
        yield f"  --key takes none, or one of: {listed(traffic.format.columns)}"
    if outcome.trials[0].timeline.first < FIRST_UNIX_TIME and not time_format_given:
        yield "the times are too small to be Unix times"
        yield "  they count as seconds, unless the column's name or --time-format gives ms, us or ns"
    if traffic.skipped.count:
        yield f"skipped {counted(traffic.skipped.count, 'line')}"
        yield from _examples(traffic.skipped)
    if traffic.late.count:
        window = duration(traffic.window or 0)
        yield f"{counted(traffic.late.count, 'line')} fell outside the reordering window of {window}"
        yield from _examples(traffic.late)
        yield f"  each was replayed at the window's edge; {traffic.window_needed} puts them all in order"


def _examples(flagged: Flagged) -> Iterator[str]:
    return (f"  {example}" for example in flagged.examples)
