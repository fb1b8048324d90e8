"""Sends many prompts to a chat API, as fast as its limits on requests and tokens allow.

pip install fastapi openai uvicorn
uvicorn --app-dir examples llm_mock:app
OPENAI_BASE_URL=http://127.0.0.1:8000/v1 OPENAI_API_KEY=any python examples/llm_client.py
"""

import asyncio
import json

import httpx2
from openai import AsyncOpenAI

from tickgate.httpx import AsyncTransport


def cost(request: httpx2.Request) -> dict[str, int]:
    """A token is about four bytes, and the server books the longest answer that it may give."""
    return {"tokens": len(request.content) // 4 + json.loads(request.content or "{}").get("max_tokens", 0)}


async def main() -> None:
    transport = AsyncTransport(cost=cost, concurrency=16)
    async with AsyncOpenAI(http_client=httpx2.AsyncClient(transport=transport)) as client:

        async def ask(prompt: str) -> None:
            reply = await client.chat.completions.create(
                model="any", messages=[{"role": "user", "content": prompt}], max_tokens=1000
            )
            print(reply.choices[0].message.content, flush=True)

        await asyncio.gather(*(ask(f"Question {number}") for number in range(40)))


if __name__ == "__main__":
    asyncio.run(main())
