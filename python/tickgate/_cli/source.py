"""A file or standard input, gzipped or not, as lines of text."""

import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from typing import cast

from .problems import InputError

#: In characters. A few megabytes of gzip can hold a line of gigabytes.
MAX_LINE = 1_000_000
_CHUNK = 16_384


class Source:
    """Lines that are made in memory."""

    #: Whether `lines` may be called again.
    is_repeatable = True
    #: In bytes, or 0 if that is not known.
    size = position = 0

    def __init__(self, name: str, lines: Callable[[], Iterator[str]]) -> None:
        self.name, self.lines = name, lines


class File(Source):
    """`-` is standard input."""

    def __init__(self, path: str, encoding: str) -> None:
        super().__init__(
            "standard input" if path == "-" else path, lambda: chain.from_iterable(self._chunks())
        )
        self._path, self._encoding = path, encoding
        try:
            self.status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
        except OSError as error:
            raise InputError(f"cannot open {self.name}: {error.strerror}") from None
        self.size = self.status.st_size if stat.S_ISREG(self.status.st_mode) else 0
        self.is_repeatable = self.size > 0 and path != "-"

    def _chunks(self) -> Iterator[list[str]]:
        try:
            with nullcontext(sys.stdin.buffer) if self._path == "-" else open(self._path, "rb") as binary:
                file = cast(io.BufferedReader, binary)
                data = gzip.GzipFile(fileobj=file) if file.peek(1)[:1] == b"\x1f" else file
                # Undecodable bytes are kept, so that keys which differ only in them stay apart.
                text = io.TextIOWrapper(data, self._encoding, errors="surrogateescape", newline="")
                number = 0
                while chunk := text.read(_CHUNK):
                    # Only a chunk's last line can be too long. The 2 leaves room for its CRLF.
                    lines = io.StringIO(chunk + text.readline(MAX_LINE + 2), newline="").readlines()
                    number += len(lines)
                    if len(lines[-1].rstrip("\r\n")) > MAX_LINE:
                        raise InputError(f"line {number} is too long; the limit is {MAX_LINE:,} characters")
                    self.position = file.tell() if self.size else 0
                    yield lines
        except (OSError, zlib.error, EOFError, UnicodeError) as error:
            raise InputError(
                f"cannot read {self.name}: {getattr(error, 'strerror', None) or error}"
            ) from None


def files(paths: Sequence[str], encoding: str) -> list[File]:
    found: dict[tuple[int, int | str], File] = {}
    for file in (File(path, encoding) for path in paths):
        if (
            first := found.setdefault((file.status.st_dev, file.status.st_ino or file.name), file)
        ) is not file:
            raise InputError(f"{first.name} and {file.name} are one file, whose requests would count twice")
    return list(found.values())
