"""`flooded.py blocking|asyncio REDIS_PORT PREFIX POLICY [SCOPE]` serves test_flood.py. It prints its port."""

import socket
import sys

import redis
import redis.asyncio
import uvicorn

from tickgate.asgi import RateLimitMiddleware
from tickgate.redis import AsyncRedisLimiter, RedisLimiter


async def hello(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body"})


library, port, prefix, policy, scope = [*sys.argv[1:], None][:5]
module, make = (redis, RedisLimiter) if library == "blocking" else (redis.asyncio, AsyncRedisLimiter)
limiter = make(
    module.Redis(host="127.0.0.1", port=int(port)), policy, scope=scope, prefix=prefix, on_failure="allow"
)
listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
print(listener.getsockname()[1], flush=True)
app = RateLimitMiddleware(hello, limiter)
uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="warning", timeout_keep_alive=120)).run(
    [listener]
)
