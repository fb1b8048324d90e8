"""`cargo xtask bench python [-- speed middleware memory pacing plans slots]`: prints Markdown tables."""

import argparse
import platform
from importlib.metadata import version

import memory
import middleware
import pacing
import plans
import slots
import speed

# Pacing goes first, while the collector has none of the peers' objects to pause for.
PARTS = {
    "pacing": pacing,
    "plans": plans,
    "slots": slots,
    "speed": speed,
    "middleware": middleware,
    "memory": memory,
}
PACKAGES = ["tickgate", "limits", "pyrate-limiter", "slowapi", "starlette", "throttled-py", "token-bucket"]

parser = argparse.ArgumentParser()
parser.add_argument("parts", nargs="*", choices=list(PARTS))
chosen = parser.parse_args().parts or PARTS

print(f"CPython {platform.python_version()};", ", ".join(f"{name} {version(name)}" for name in PACKAGES))
for part in chosen:
    print(flush=True)
    PARTS[part].report()
