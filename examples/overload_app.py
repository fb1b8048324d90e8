"""A service with ten database connections, which can answer 100 requests a second. overload.py floods it.

pip install fastapi uvicorn
LIMIT=auto uvicorn --app-dir examples overload_app:app
"""

import asyncio
import os
import random

from fastapi import FastAPI

from tickgate import ConcurrencyLimiter
from tickgate.asgi import RateLimitMiddleware

connections = asyncio.Semaphore(10)
app = FastAPI()

if os.environ.get("LIMIT") == "auto":
    app.add_middleware(RateLimitMiddleware, limits=ConcurrencyLimiter("auto"))


@app.get("/")
async def query() -> str:
    async with connections:
        await asyncio.sleep(random.uniform(0.05, 0.15))
    return "rows"
