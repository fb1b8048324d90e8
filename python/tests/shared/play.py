"""`play.py KIND SCRIPT` plays a conformance script through the server of that kind."""

import os
import sys
import uuid
from pathlib import Path

import redis

from tickgate.redis import RedisLimiter

sys.path.append(str(Path(__file__).parents[1]))
from player import Player

client = redis.Redis("127.0.0.1", int(os.environ[f"TICKGATE_{sys.argv[1].upper()}_PORT"]))
player = Player()
for step in Path(sys.argv[2]).read_text(encoding="utf-8").splitlines():
    if step.startswith("policy "):
        player.limiter = RedisLimiter(
            client, step.removeprefix("policy "), prefix=uuid.uuid4().hex, timeout=60
        )
        print("ok")
    else:
        print(player.answer(step))
