"""Sends many prompts to a chat API, as fast as its limits on requests and tokens allow.

pip install fastapi httpx uvicorn
uvicorn --app-dir examples llm_mock:app
python examples/llm_client.py http://127.0.0.1:8000 --prompts 20
"""

import argparse
import asyncio

import httpx

from tickgate import Limiter

MAX_TOKENS = 4000
ATTEMPTS = 5


async def complete(http: httpx.AsyncClient, limiter: Limiter, prompt: str) -> str:
    request = {"messages": [{"role": "user", "content": prompt}], "max_tokens": MAX_TOKENS}
    for _ in range(ATTEMPTS):
        # The cost is known only afterwards: book the most that it can be, then settle.
        async with limiter.acquire_async(cost={"tokens": len(prompt) + MAX_TOKENS}) as permit:
            response = await http.post("/v1/chat/completions", json=request)
            if response.status_code == 429:
                # Others share the account. Hold every waiting call, and not just this one.
                limiter.block(duration=float(response.headers.get("Retry-After", 1)))
                permit.settle({"tokens": 0})
                continue
            reply = response.raise_for_status().json()
            permit.settle({"tokens": reply["usage"]["total_tokens"]})
            return str(reply["choices"][0]["message"]["content"])
    raise RuntimeError(f"still rate limited after {ATTEMPTS} attempts")


async def main() -> None:
    parser = argparse.ArgumentParser(description="Send prompts under a rate limit.")
    parser.add_argument("url")
    parser.add_argument("--prompts", type=int, default=20)
    parser.add_argument("--policy", default="60/minute; 30k tokens/minute")
    arguments = parser.parse_args()

    limiter = Limiter(arguments.policy)
    async with httpx.AsyncClient(base_url=arguments.url, timeout=60) as http:
        calls = [complete(http, limiter, f"Question {number}") for number in range(arguments.prompts)]
        for call in asyncio.as_completed(calls):
            print(await call, flush=True)


if __name__ == "__main__":
    asyncio.run(main())
