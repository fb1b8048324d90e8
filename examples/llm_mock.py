"""A stand-in for a chat API, for llm_client.py. It enforces the policy in $LLM_MOCK_POLICY."""

import asyncio
import os
import random
from typing import Any

from fastapi import FastAPI, HTTPException

from tickgate import Limiter

app = FastAPI()
limiter = Limiter(os.environ.get("LLM_MOCK_POLICY", "60/minute; 30k tokens/minute"))


@app.post("/v1/chat/completions")
async def complete(request: dict[str, Any]) -> dict[str, Any]:
    prompt = request["messages"][-1]["content"]
    tokens = min(random.Random(prompt).randint(500, 1500), request["max_tokens"])
    decision = limiter.check(cost={"tokens": tokens})
    if not decision:
        raise HTTPException(429, "rate limit reached", decision.headers())
    await asyncio.sleep(0.05)
    message = {"role": "assistant", "content": f"An answer to: {prompt}"}
    return {"choices": [{"message": message}], "usage": {"total_tokens": tokens}}


@app.get("/stats")
async def stats() -> dict[str, int]:
    return limiter.stats()._asdict()
