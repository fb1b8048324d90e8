"""A forked child has none of its parent's threads, loops and calls under way."""

import os
from typing import Protocol
from weakref import WeakSet


class _Renewable(Protocol):
    def _renew(self) -> None: ...


renewed_in_child: WeakSet[_Renewable] = WeakSet()


def _renew_all() -> None:
    for each in renewed_in_child:
        each._renew()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)
