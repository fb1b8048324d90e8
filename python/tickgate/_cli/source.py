"""Opens a file or standard input, gzipped or not, as lines of text."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import cast

from .problems import InputError


@dataclass(frozen=True)
class Source:
    name: str
    lines: Iterator[str]
    #: How much has been read, from 0 to 1, if that can be known.
    share_read: Callable[[], float] | None = None


@contextmanager
def opened(path: str, encoding: str) -> Iterator[Source]:
    """`-` is standard input. Failures to read inside the block become an `InputError`."""
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        try:
            file = cast(
                io.BufferedReader, sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            )
        except OSError as error:
            raise InputError(f"cannot open {name}: {error.strerror}") from None
        size = os.fstat(file.fileno()).st_size if file.seekable() else 0
        data = gzip.GzipFile(fileobj=file) if file.peek(1)[:1] == b"\x1f" else file
        # Undecodable bytes are kept, so that keys which differ only in them stay apart.
        lines = io.TextIOWrapper(data, encoding, errors="surrogateescape", newline="")
        try:
            yield Source(name, lines, (lambda: file.tell() / size) if size else None)
        except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeError) as error:
            raise InputError(f"cannot read {name}: {error}") from None
