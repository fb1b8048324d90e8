"""A stand-in for a chat API, for llm_client.py. It enforces the policy in $LLM_MOCK_POLICY."""

import asyncio
import math
import os
from typing import Any

from fastapi import FastAPI, HTTPException, Response

from tickgate import Limiter

app = FastAPI()
limiter = Limiter(os.environ.get("LLM_MOCK_POLICY", "60/minute; 30k tokens/minute"))


@app.post("/v1/chat/completions")
async def complete(request: dict[str, Any], response: Response) -> dict[str, Any]:
    prompt = request["messages"][-1]["content"]
    decision = limiter.check(cost={"tokens": len(prompt) // 4 + request["max_tokens"]})
    headers = decision.headers(style="retry-after")
    for rule in limiter.status():
        headers[f"x-ratelimit-limit-{rule.unit}"] = str(rule.limit)
        headers[f"x-ratelimit-remaining-{rule.unit}"] = str(rule.remaining)
        headers[f"x-ratelimit-reset-{rule.unit}"] = f"{math.ceil(rule.reset_after * 1000)}ms"
    if not decision:
        raise HTTPException(429, "rate limit reached", headers)
    await asyncio.sleep(0.05)
    response.headers.update(headers)
    return {"choices": [{"message": {"role": "assistant", "content": f"An answer to: {prompt}"}}]}


@app.get("/stats")
async def stats() -> dict[str, int]:
    return limiter.stats()._asdict()
