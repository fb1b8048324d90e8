"""A forked child has none of its parent's threads, loops and calls under way."""

import os
from typing import Any
from weakref import WeakSet

# Each has a method `_renew`.
renewed_in_child: WeakSet[Any] = WeakSet()


def _renew_all() -> None:
    for each in renewed_in_child:
        each._renew()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_all)
