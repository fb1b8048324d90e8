"""Uses an installed package that has nothing beside it. A release runs this with each of its wheels."""

import asyncio
import subprocess
import sysconfig
import tempfile
from importlib import metadata, resources
from pathlib import Path

import tickgate
import tickgate.asgi
import tickgate.wsgi

installed = {package.name for package in metadata.distributions()}
assert installed - {"pip", "setuptools"} == {"tickgate"}, installed
assert all((resources.files(tickgate) / name).is_file() for name in ("py.typed", "_native.pyi"))

limiter = tickgate.Limiter("1/hour")
assert limiter.acquire("alice") and not limiter.allow("alice")
assert not tickgate.Limiter("1/hour", snapshot=limiter.snapshot()).allow("alice")

paced = tickgate.Limiter("100/s leaky_bucket")
assert paced.acquire() and paced.acquire() and asyncio.run(paced.acquire_async())

pool = tickgate.ConcurrencyLimiter(1)
with pool.acquire():
    assert pool.try_acquire() is None

command = Path(sysconfig.get_path("scripts"), "tickgate")
with tempfile.TemporaryDirectory() as folder:
    log = Path(folder, "log.csv")
    log.write_text("time,key\n1,a\n2,a\n3,b\n")
    report = subprocess.check_output([command, "replay", log, "1/hour", "--json"], text=True)
assert '"admitted": 2' in report, report
