"""A thousand connections to uvicorn and Node servers, which share one key and would allow in an outage."""

import asyncio
import collections
import contextlib
import resource
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PYTHON = [sys.executable, HERE / "flooded.py"]
NODE = ["node", HERE.parents[2] / "wasm/test/shared/flooded.js"]
COMMANDS = [[*PYTHON, "asyncio"], [*PYTHON, "blocking"], [*NODE, "node-redis"], [*NODE, "ioredis"]]
CONNECTIONS, REQUESTS, LIMIT = 1000, 10, 1500


async def flood(ports):
    async def requests(reader, writer):
        statuses = []
        for _ in range(REQUESTS):
            # The reply to HEAD ends with its headers.
            writer.write(b"HEAD / HTTP/1.1\r\nHost: test\r\n\r\n")
            statuses.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        writer.close()
        return statuses

    opened = [await asyncio.open_connection("127.0.0.1", ports[n % len(ports)]) for n in range(CONNECTIONS)]
    replies = await asyncio.gather(*(requests(*connection) for connection in opened))
    return collections.Counter(status for statuses in replies for status in statuses)


def test_exactly_the_limit_is_admitted(server, prefix, scope, capfd):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * CONNECTIONS), hard))
    arguments = [str(server.port), prefix, f"{LIMIT}/year", *([scope] if scope else [])]
    with contextlib.ExitStack() as stack:
        started = []
        for command in COMMANDS:
            started.append(
                stack.enter_context(subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE))
            )
            stack.callback(started[-1].kill)
        statuses = asyncio.run(flood([int(process.stdout.readline()) for process in started]))
    assert statuses == {"200": LIMIT, "429": CONNECTIONS * REQUESTS - LIMIT}
    assert "degraded" not in capfd.readouterr().err
