"""A client's address, as logs write it."""

import re
from functools import lru_cache

_IPV4 = r"(?:::ffff:)?\d{1,3}(?:\.\d{1,3}){3}"
_FULL_IPV6 = r"[\da-f]{1,4}(?::[\da-f]{1,4}){7}"
_SHORT_IPV6 = r"[\da-f:]{0,37}?::[\da-f:]{0,37}?(?:%\w+)?"
_FORMS = (
    rf"({_IPV4}|{_FULL_IPV6})(?::\d+)?",
    rf"\[({_IPV4}|{_FULL_IPV6}|{_SHORT_IPV6})\](?::\d+)?",
    # With no brackets, a port could be the address's last group, unless it has five digits.
    rf"({_SHORT_IPV6})(?::\d{{5}})?",
)
_ADDRESS = re.compile(rf"(?:{'|'.join(_FORMS)})\s*(?:,|$)", re.IGNORECASE)


def is_address(text: str) -> bool:
    return _ADDRESS.match(text.strip()) is not None


@lru_cache(maxsize=4096)
def address_of(text: str) -> str:
    """An address without its port, or the first of a list of them. Other text stays whole."""
    text = text.strip()
    if (":" in text or "," in text) and (match := _ADDRESS.match(text)):
        return match[1] or match[2] or match[3]
    return text
