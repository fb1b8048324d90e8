"""Runs jobs through one Python client: CLIENT PACER URL JOBS [RATE]. wasm/bench/clients.js takes the same.

It prints a line when it is ready, and starts when it has read one. The mock keeps the score.
"""

import asyncio
import contextlib
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor

THREADS = 32

client, pacer, url, jobs, *rate = sys.argv[1:]
unit = "tokens" if url.endswith("tokens") else "requests"
options = {"limits": f"{rate[0]} {unit}/s" if rate else None}
if pacer == "tickgate+cost":
    options["cost"] = lambda request: {"tokens": json.loads(request.content)["max_tokens"]}
sizes = random.Random(1)
bodies = [
    {"model": "any", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": sizes.randint(500, 1500)}
    for _ in range(int(jobs))
]


def wait_for_start():
    print(flush=True)
    input()


def async_call():
    import httpx2

    from tickgate.httpx import AsyncTransport

    http = httpx2.AsyncClient(transport=AsyncTransport(**options)) if "tickgate" in pacer else None
    if client == "openai":
        import openai

        return openai.AsyncOpenAI(api_key="none", base_url=url, http_client=http).chat.completions.create
    import anthropic

    return anthropic.AsyncAnthropic(api_key="none", base_url=url, http_client=http).messages.create


async def in_tasks():
    from aiolimiter import AsyncLimiter

    call = async_call()
    turn = AsyncLimiter(int(rate[0]), 1) if pacer == "aiolimiter" else contextlib.nullcontext()

    async def job(body):
        async with turn:
            await call(**body)

    wait_for_start()
    for result in await asyncio.gather(*map(job, bodies), return_exceptions=True):
        if result and getattr(result, "status_code", None) != 429:
            raise result


def in_threads():
    if client == "httpx":
        import httpx

        from tickgate.httpx import Transport

        session = httpx.Client(
            transport=Transport(**options, concurrency="auto" if "auto" in pacer else None)
        )
    else:
        import requests

        from tickgate.requests import Adapter

        session = requests.Session()
        session.mount("http://", Adapter(**options, pool_maxsize=THREADS))
    wait_for_start()
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(lambda body: session.post(url, json=body), bodies))


in_threads() if client in ("httpx", "requests") else asyncio.run(in_tasks())
