"""The outages that every language plays."""

import asyncio
import sys
import threading
import uuid
from pathlib import Path

import pytest
import redis
import redis.asyncio
from servers import until

from tickgate import Decision
from tickgate.redis import StoredValueError, StoreError

sys.path.append(str(Path(__file__).parents[1]))
from scenarios import steps

# Such a client gets no connection beside it, so every command meets its faults.
ALONE = {"single_connection_client": True}
FAULTS = {"down": redis.ConnectionError("refused"), "crowded": redis.ConnectionError("Too many connections")}


@pytest.fixture
def faulty(monkeypatch, scope):
    """Makes every client act as `state` says."""

    class Faulty:
        state, was_asked = "up", False

    def fault():
        Faulty.was_asked = True
        if Faulty.state in FAULTS:
            raise FAULTS[Faulty.state]
        return Faulty.state

    def blocking(client, *command, real=redis.Redis.execute_command):
        if (state := fault()) == "silent":
            is_over.wait()
        return real(client, *command) if state == "up" else foreign

    async def awaited(client, *command, real=redis.asyncio.Redis.execute_command):
        if (state := fault()) == "silent":
            await asyncio.Event().wait()
        return await real(client, *command) if state == "up" else foreign

    is_over, foreign = threading.Event(), b"1,0,1\n!" if scope else b"!"
    monkeypatch.setattr(redis.Redis, "execute_command", blocking)
    monkeypatch.setattr(redis.asyncio.Redis, "execute_command", awaited)
    yield Faulty
    is_over.set()


def spell(call, *arguments):
    try:
        result = call("", *arguments)
    except StoreError as error:
        return "bad value" if isinstance(error, StoredValueError) else "error"
    if isinstance(result, Decision):
        return ("yes" if result else f"no {result.reason}") + " degraded" * result.degraded
    return str(result[0].used if isinstance(result, list) else result).lower()


def test_outages(connect, server, faulty):
    for place, words, expected in steps("outages"):
        answer = ""
        match words:
            case "limiter", choice, *text:
                faulty.state, prefix = "up", uuid.uuid4().hex
                limiter = connect(
                    server, " ".join(text), ALONE, on_failure=choice, prefix=prefix, timeout=0.4
                )
            case "store", state:
                faulty.state = state
            case ["asked"]:
                answer, faulty.was_asked = str(faulty.was_asked).lower(), False
            case ["recover"]:
                until(lambda limiter=limiter: not limiter.peek().degraded, "the limiter to recover")
            case ["block"]:
                answer = spell(limiter.block, 60)
            case verb, *cost:
                answer = spell(getattr(limiter, verb), *map(int, cost))
        assert answer == expected, place
