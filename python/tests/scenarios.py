"""Reads a file of core/tests/scenarios, whose first lines say what its steps are."""

from pathlib import Path

FOLDER = Path(__file__).parents[2] / "core/tests/scenarios"


def steps(name):
    """Each step's place, its words, and what should follow its `=>`."""
    lines = enumerate((FOLDER / f"{name}.txt").read_text().splitlines(), 1)
    found = [(number, line.partition(" => ")) for number, line in lines if line and line[0] != "#"]
    assert len(found) > 50
    return [(f"line {number}: {step}", step.split(), expected) for number, (step, _, expected) in found]
