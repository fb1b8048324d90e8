"""What can be wrong with the input: errors that stop a run, and lines that it passes over."""

from dataclasses import dataclass, field

from .text import quoted

EXAMPLES = 5


class InputError(Exception):
    """The run cannot go on. The message names the cause and, where there is one, the fix."""


@dataclass
class Flagged:
    """Counts lines with one kind of trouble, and keeps the first few. With `strict`, one is an error."""

    strict: bool = False
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, line: int, cause: str, *, text: str | None = None, lines: int = 1) -> None:
        self.count += lines
        if len(self.examples) < EXAMPLES:
            where = f"line {line}" if lines == 1 else f"lines {line} to {line + lines - 1}"
            self.examples.append(f"{where}: {cause}" + ("" if text is None else f": {quoted(text.strip())}"))
            if self.strict:
                raise InputError(self.examples[0])
