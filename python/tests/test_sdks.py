"""The transports under the clients of OpenAI and Anthropic, and under many tasks."""

import asyncio
import json
import math
from datetime import datetime, timezone
from email.utils import formatdate

import anthropic
import httpx
import httpx2
import openai
import pytest
from api import Api

from tickgate import Limiter
from tickgate.httpx import AsyncTransport, Transport

PROMPT = {"model": "any", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1900}

# Years from this machine's clock, which the `Date` header has to make up for.
SERVERS_EPOCH = 1_500_000_000


def openai_figures(decision, _):
    reset = f"{math.ceil(decision.reset_after_ns / 1e6)}ms"
    figures = {"limit": 40_000, "remaining": decision.remaining, "reset": reset}
    return {f"x-ratelimit-{name}-tokens": value for name, value in figures.items()}


def anthropic_figures(decision, now):
    reset = datetime.fromtimestamp(math.ceil(now + decision.reset_after_ns / 1e9), timezone.utc).isoformat()
    figures = {"limit": 40_000, "remaining": round(decision.remaining, -3), "reset": reset}
    return {f"anthropic-ratelimit-tokens-{name}": value for name, value in figures.items()}


SDKS = {
    "openai": (openai_figures, lambda **options: openai.OpenAI(**options).chat.completions.create),
    "anthropic": (anthropic_figures, lambda **options: anthropic.Anthropic(**options).messages.create),
}


@pytest.fixture
def api():
    with Api() as started:
        yield started


@pytest.mark.parametrize("algorithm", ["fixed_window", "token_bucket"])
@pytest.mark.parametrize("sdk", SDKS)
def test_a_policy_that_is_too_high_draws_no_refusal(api, sdk, algorithm):
    figures, connect = SDKS[sdk]
    quota = Limiter(f"40k tokens/min {algorithm}", clock=api.clock)

    def answer(seen):
        decision, now = quota.check(cost=json.loads(seen.body)["max_tokens"]), SERVERS_EPOCH + seen.seconds
        return 200 if decision else 429, {"date": formatdate(now, usegmt=True), **figures(decision, now)}

    api.answer = answer
    transport = Transport(
        Limiter("100k tokens/min", clock=api.clock),
        cost=lambda request: {"tokens": json.loads(request.content)["max_tokens"]},
    )
    call = connect(api_key="none", base_url=api.url, http_client=httpx2.Client(transport=transport))
    assert {call(**PROMPT).id for _ in range(100)} == {"1"}
    assert quota.stats().denials == 0
    assert 225 <= api.seen[-1].seconds < 250


@pytest.mark.parametrize("client", [openai.AsyncOpenAI, anthropic.AsyncAnthropic])
def test_an_async_sdk_does_not_see_a_refusal(api, client):
    async def main():
        http = httpx2.AsyncClient(transport=AsyncTransport())
        async with client(api_key="none", base_url=api.url, http_client=http, max_retries=0) as sdk:
            create = sdk.chat.completions.create if client is openai.AsyncOpenAI else sdk.messages.create
            return await create(**PROMPT)

    api.replies = [(429, {"retry-after-ms": 10})]
    assert asyncio.run(main()).id == "1"
    assert len(api.seen) == 2


def test_a_thousand_tasks_finish_and_those_that_are_cancelled_leave_no_trace():
    in_flight, most, sent = 0, 0, []

    async def answer(request):
        nonlocal in_flight, most
        in_flight += 1
        most = max(most, in_flight)
        sent.append(int(request.url.path[1:]))
        await asyncio.sleep(0)
        in_flight -= 1
        return httpx.Response(200)

    async def main():
        transport = AsyncTransport(limiter, key="", concurrency=8, transport=httpx.MockTransport(answer))
        async with httpx.AsyncClient(transport=transport) as http:
            tasks = [asyncio.create_task(http.get(f"http://api.invalid/{number}")) for number in range(1000)]
            await asyncio.sleep(0)
            for task in tasks[1::2]:
                task.cancel()
            await asyncio.gather(*tasks[::2])

    limiter = Limiter("2000/day fixed_window")
    asyncio.run(main())
    assert (sorted(sent), most) == (list(range(0, 1000, 2)), 8)
    assert limiter.status()[0].used == 500


def test_the_default_timeout_of_httpx_does_not_cut_a_wait_short(api):
    with httpx.Client(transport=Transport(Limiter("1/min", clock=api.clock))) as http:
        assert [http.get(api.url).status_code for _ in range(2)] == [200, 200]


def test_a_transport_of_the_wrong_kind_is_refused():
    with pytest.raises(TypeError, match="handle_async_request"):
        AsyncTransport(transport=httpx.HTTPTransport())
