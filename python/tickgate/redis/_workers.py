"""Puts a time limit on a blocking call.

A redis-py client connects, waits and retries by its own settings, which belong to the user and can
add up to minutes. So its calls run on worker threads, and the caller leaves when its time is up.
"""

import contextvars
import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

_IDLE_SECONDS = 60

_Results: TypeAlias = "SimpleQueue[tuple[Any, BaseException | None]]"
_Jobs: TypeAlias = "SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...], _Results]]"

_idle: list[_Jobs] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def run_within(seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, or raise TimeoutError and leave it running."""
    if seconds <= 0:
        raise TimeoutError
    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_work, args=[jobs], name="tickgate-redis", daemon=True).start()
    results: _Results = SimpleQueue()
    # Tracing finds its span in the caller's context.
    jobs.put((contextvars.copy_context().run, (function, *arguments), results))
    try:
        result, error = results.get(timeout=seconds)
    except Empty:
        raise TimeoutError from None
    if error is not None:
        raise error
    return result


def _work(jobs: _Jobs) -> None:
    while True:
        try:
            _do(jobs, *jobs.get(timeout=_IDLE_SECONDS))
        except Empty:
            try:
                return _idle.remove(jobs)
            except ValueError:
                pass  # A caller has just taken this worker.


def _do(jobs: _Jobs, function: Callable[..., Any], arguments: tuple[Any, ...], results: _Results) -> None:
    outcome: tuple[Any, BaseException | None]
    try:
        outcome = function(*arguments), None
    except BaseException as error:
        outcome = None, error
    _idle.append(jobs)
    results.put(outcome)
