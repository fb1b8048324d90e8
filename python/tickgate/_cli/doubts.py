"""All that a run assumed or passed over, for standard error."""

from collections.abc import Iterator

from .problems import Flagged
from .replay import Outcome
from .text import FIRST_UNIX_TIME, counted, duration
from .traffic import Traffic


def doubts(outcome: Outcome) -> Iterator[str]:
    traffic = outcome.traffic
    yield from _on_files(traffic)
    if traffic.keyless and traffic.wishes.key is None:
        yield f'{counted(traffic.keyless, "request")} had "-" for a key, and share it'
    if outcome.trials[0].timeline.first < FIRST_UNIX_TIME and not traffic.wishes.time_format:
        yield "the times are too small to be Unix times"
        yield "  they count as seconds, unless the column's name or --time-format gives ms, us or ns"
    if (skipped := traffic.skipped).count:
        yield f"skipped {counted(skipped.count, 'line')}"
        yield from _examples(skipped)
    if (late := traffic.late).count:
        window = duration(traffic.wishes.window or 0)
        yield f"{counted(late.count, 'line')} fell outside the reordering window of {window}"
        yield from _examples(late)
        yield f"  each was replayed at the window's edge; {traffic.window_needed} puts them all in order"


def _on_files(traffic: Traffic) -> Iterator[str]:
    # Rotated files tend to raise the same doubts, which are given once.
    said: set[str] = set()
    for source in traffic.sources:
        if not (log := traffic.logs.get(source)):
            yield f"{source.name} is empty"
            continue
        choice = log.plan.choice
        others = [] if choice == traffic.choice else [f"took {choice}, unlike in the first file"]
        for doubt in [*others, *log.doubts()]:
            if doubt not in said:
                said.add(doubt)
                yield doubt if doubt.startswith(" ") else traffic.about(source, doubt)


def _examples(flagged: Flagged) -> Iterator[str]:
    return (f"  {example}" for example in flagged.examples)
