"""Threads for blocking calls, so that their callers can leave when their time is up.

A client such as redis-py's connects, waits and retries by its own settings, which belong to the user and
can add up to minutes. The standard library's pool would wait for such a call at exit.
"""

import contextvars
import os
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

_IDLE_SECONDS = 60

_idle: list[SimpleQueue[Callable[[], None]]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def run_soon(function: Callable[..., None], *arguments: Any) -> None:
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_work, args=[jobs], name="tickgate-store", daemon=True).start()
    # Tracing finds its span in the caller's context.
    jobs.put(partial(contextvars.copy_context().run, function, *arguments))


def _work(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        try:
            jobs.get(timeout=_IDLE_SECONDS)()
            _idle.append(jobs)
        except Empty:
            try:
                return _idle.remove(jobs)
            except ValueError:
                pass  # A caller has just taken this worker.
