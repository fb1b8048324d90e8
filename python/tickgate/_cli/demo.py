"""Eleven minutes of made-up traffic, in which each client troubles a different algorithm."""

import random
from collections.abc import Iterator

from .text import SECOND, moment

POLICY = "60/min"
CAST = {
    "visitor-N": "people, who load a page and its assets now and then",
    "scraper": "150 requests a minute, from 12:01 to 12:04",
    "batch-job": "100 requests in 15 seconds, at 12:06",
    "sniper": "1 request at 12:08:10, then 120 around the end of that minute",
}
_NOON = 1_735_732_800
_LENGTH = 660


def _requests() -> Iterator[tuple[float, str]]:
    # Only `random()` is promised to give the same numbers in every version of Python.
    chance = random.Random(1).random
    for visitor in range(1, 41):
        time = chance() * 150
        while time < _LENGTH - 2:
            yield from ((time + asset * 0.12, f"visitor-{visitor}") for asset in range(1 + int(chance() * 7)))
            time += 20 + chance() * 200
    yield from ((60 + index / 2.5, "scraper") for index in range(450))
    yield from ((360 + index * 0.15, "batch-job") for index in range(100))
    yield 490, "sniper"
    yield from ((540 + index / 6, "sniper") for index in range(120))


def lines() -> Iterator[str]:
    """The traffic as CSV."""
    yield "time,key\n"
    for time, key in sorted(_requests()):
        seconds, milliseconds = divmod(round(time * 1000), 1000)
        yield f"{moment((_NOON + seconds) * SECOND, '%Y-%m-%dT%H:%M:%S')}.{milliseconds:03}Z,{key}\n"
