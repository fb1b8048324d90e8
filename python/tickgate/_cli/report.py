"""The outcome of a replay, for people and as JSON."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from tickgate import Rule

from .chart import BOLD, DIM, RED, Screen, charts
from .columns import joined
from .peak import Peak
from .replay import MAX_COUNTED_KEYS, Outcome
from .text import FIRST_UNIX_TIME, clipped, counted, duration, moment, percent, printable
from .trial import Trial

#: Text and its style.
_Cell = tuple[str, str]


def most(counts: Mapping[str, int], top: int) -> list[tuple[str, int]]:
    return heapq.nsmallest(top, counts.items(), key=lambda item: (-item[1], item[0]))


def as_json(outcome: Outcome, top: int) -> list[dict[str, Any]]:
    choice = outcome.traffic.choice
    return [
        {
            "policy": trial.policy,
            "admitted": trial.admitted,
            "denied": trial.denied,
            "keys_affected": len(trial.denials),
            "most_denied": [{"key": key, "denied": denied} for key, denied in most(trial.denials, top)],
            "rules": [
                {"rule": rule.text, "most_admitted": peak.amount, "key": peak.key}
                for rule, peak in trial.peaks
            ],
            "skipped_lines": outcome.traffic.skipped.count,
            "late_lines": outcome.traffic.late.count,
            "columns": {
                "time": joined(choice.time),
                "key": joined(choice.key) or None,
                "cost": {unit: joined(choice.costs[unit]) for unit in trial.units if unit in choice.costs},
            },
        }
        for trial in outcome.trials
    ]


def as_text(outcome: Outcome, top: int, screen: Screen, *, chart: bool) -> Iterator[str]:
    yield from heading(outcome, screen)
    if chart:
        yield ""
        yield from charts(outcome.trials, screen)
    yield ""
    yield from results(outcome, top, screen)


def results(outcome: Outcome, top: int, screen: Screen) -> Iterator[str]:
    yield from _totals(outcome.trials, screen)
    if top and outcome.traffic.choice.key and any(trial.denied for trial in outcome.trials):
        yield ""
        yield screen.paint("Most denied keys", BOLD)
        yield from key_lists([(trial.policy, most(trial.denials, top)) for trial in outcome.trials], screen)


def heading(outcome: Outcome, screen: Screen) -> Iterator[str]:
    traffic, timeline, window = outcome.traffic, outcome.trials[0].timeline, outcome.traffic.wishes.window
    keys = f"over {MAX_COUNTED_KEYS:,} keys" if outcome.keys is None else counted(outcome.keys, "key")
    span = duration(timeline.last - timeline.first)
    first, *others = traffic.sources
    name = screen.paint(
        printable(first.name) + (f" and {counted(len(others), 'more file')}" if others else ""), BOLD
    )
    yield f"{name}: {counted(traffic.count, 'request')} from {keys} in {span}"
    start = moment(timeline.first) + (" UTC" if timeline.first >= FIRST_UNIX_TIME else "")
    formats = ", ".join(dict.fromkeys(log.plan.format.name for log in traffic.logs.values()))
    yield screen.paint(printable(f"{formats} from {start}; {traffic.choice}"), DIM)
    if traffic.wishes.where:
        yield screen.paint(f"{counted(traffic.left_out, 'line')} left out by --where", DIM)
    if traffic.reordered:
        within = "" if window is None else f", within a window of {duration(window)}"
        yield screen.paint(f"{counted(traffic.reordered, 'line')} put in order{within}", DIM)
    for flagged, fate in ((traffic.skipped, "skipped"), (traffic.late, "outside the reordering window")):
        if flagged.count:
            yield screen.paint(f"{counted(flagged.count, 'line')} {fate}", RED)


def _totals(trials: Sequence[Trial], screen: Screen) -> Iterator[str]:
    rows = _total_rows(trials, stacked=False)
    if max(map(len, table(rows, "<>>>>>", Screen(screen.width, colour=False)))) > screen.width:
        rows = _total_rows(trials, stacked=True)
    return table(rows, "<>>>>>", screen)


def _total_rows(trials: Sequence[Trial], *, stacked: bool) -> list[list[_Cell]]:
    """Each rule has a row for its peak. `stacked` puts the rule's own text there too, to save width."""
    titles = (
        ("", "", "", "", "Keys", "Most admitted"),
        ("Policy", "Admitted", "Denied", "", "affected", "for one key"),
    )
    rows = [[(title, BOLD) for title in line] for line in titles]
    for trial in trials:
        style = RED if trial.denied else ""
        texts = trial.policy.split("; ", len(trial.peaks) - 1 if stacked else 0)
        first, *others = (_peak(rule, peak) for rule, peak in trial.peaks)
        rows.append(
            [
                (printable(texts[0]), ""),
                (f"{trial.admitted:,}", ""),
                (f"{trial.denied:,}", style),
                (percent(trial.denied, trial.admitted + trial.denied), style),
                (f"{len(trial.denials):,}", ""),
                first,
            ]
        )
        for text, peak in zip_longest(texts[1:], others):
            rows.append([(f"; {printable(text)}" if text else "", ""), *[("", "")] * 4, peak])
    return rows


def _peak(rule: Rule, peak: Peak) -> _Cell:
    unit = "" if rule.unit == "requests" else f" {rule.unit}"
    return f"{peak.amount:,}{unit} in {duration(peak.period)}", ""


def key_lists(lists: Sequence[tuple[str, Sequence[tuple[str, int]]]], screen: Screen) -> Iterator[str]:
    """After each label, its keys and their counts."""
    indent = min(max(len(printable(label)) for label, _ in lists), screen.width // 2)
    for label, keys in lists:
        line = printable(label).ljust(indent)
        used = len(line)
        for key, amount in keys:
            shown, count = clipped(key, 48), f"({amount:,})"
            length = len(shown) + len(count) + 3
            if used + length > screen.width:
                yield line
                line, used = " " * indent, indent
            line += f"  {shown} {screen.paint(count, DIM)}"
            used += length
        yield line if keys else f"{line}  none"


def table(rows: list[list[_Cell]], aligns: str, screen: Screen) -> Iterator[str]:
    widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, aligns, widths, strict=True)
        yield "  ".join(
            screen.paint(f"{text:{align}{width}}", style) for (text, style), align, width in cells
        )
