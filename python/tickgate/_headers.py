"""Puts a limit's headers on each kind of response, beside those of other layers."""

from collections.abc import MutableMapping
from typing import TypeAlias

from ._native import HEADER_NAMES, merge_headers

Headers: TypeAlias = list[tuple[str, str]]

_OUR_NAMES = {name.lower() for name in HEADER_NAMES}

DENIAL_TEXT = {429: "Too Many Requests", 503: "Service Unavailable"}
DENIAL_BODY = {status: f"{text}\n".encode() for status, text in DENIAL_TEXT.items()}
DENIAL_TYPE = "text/plain; charset=utf-8"
DENIAL_HEADERS = {
    status: [("Content-Type", DENIAL_TYPE), ("Content-Length", str(len(body)))]
    for status, body in DENIAL_BODY.items()
}


def add_headers(lines: Headers, own: Headers, *, is_outer: bool = True) -> Headers:
    """A response's header lines, with those of one more layer of middleware."""
    kept = [line for line in lines if line[0].lower() not in _OUR_NAMES]
    return kept + (own if len(kept) == len(lines) else merge_headers(lines, own, is_outer))


def set_headers(headers: MutableMapping[str, str], own: Headers, *, is_outer: bool = True) -> None:
    """For the headers of a response of Django or Flask."""
    if own:
        present = [line for line in headers.items() if line[0].lower() in _OUR_NAMES]
        for name, value in add_headers(present, own, is_outer=is_outer):
            headers[name] = value
