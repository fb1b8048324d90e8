"""`play.py redis|sqlite SCOPE SCRIPT` plays a conformance script through that store. SCOPE may be empty."""

import os
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path

import redis

from tickgate.redis import RedisLimiter
from tickgate.sqlite import SqliteLimiter

sys.path.append(str(Path(__file__).parents[1]))
from player import Player

store, scope, script = sys.argv[1:]
with tempfile.TemporaryDirectory() as folder:
    if store == "sqlite":
        make = partial(SqliteLimiter, Path(folder, "limits.db"))
    else:
        make = partial(RedisLimiter, redis.Redis("127.0.0.1", int(os.environ["TICKGATE_REDIS_PORT"])))
    player = Player()
    for step in Path(script).read_text(encoding="utf-8").splitlines():
        verb, _, policy = step.partition(" ")
        if verb == "policy":
            player.limiter = make(policy, scope=scope or None, prefix=uuid.uuid4().hex, timeout=60)
            print("ok")
        else:
            print(player.answer(step))
