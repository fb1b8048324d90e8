"""Requests as columns, which is how the native loops take them."""

from tickgate._native import Requests


class Batch:
    """Requests in order of time. A unit that is not in `amounts` costs 1."""

    def __init__(self, times: list[int], keys: list[str], amounts: dict[str, list[int]]) -> None:
        self.times, self.keys, self.amounts = times, keys, amounts
        self.native = Requests(times, keys, amounts)
