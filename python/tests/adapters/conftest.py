"""Starts each adapter's site under its real server. `--only-python` leaves out those in JavaScript."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import django
import httpx
import pytest

HERE = Path(__file__).parent
PATIENCE = 60

UVICORN = "uvicorn --fd {fd} --lifespan off --no-proxy-headers --log-level warning"
TRIO = "hypercorn --bind fd://{fd} --worker-class trio --workers 0"
GUNICORN = "gunicorn --bind fd://{fd} --threads 48 --graceful-timeout 1 --log-level warning"


class Adapter(NamedTuple):
    server: str
    site: str
    # How it differs, as docs/middleware.md says.
    traits: str = ""

    def all_traits(self):
        is_deaf = self.server == GUNICORN or ("django" in self.site and django.VERSION < (5,))
        return [*self.traits.split(", "), *["sees no hang-up"] * is_deaf]


ADAPTERS = {
    "asgi": Adapter(UVICORN, "on_starlette:middleware"),
    "asgi-trio": Adapter(TRIO, "on_starlette:middleware"),
    "fastapi": Adapter(UVICORN, "on_starlette:dependency", "route, drops headers, sees no own response"),
    "fastapi-in-asgi": Adapter(UVICORN, "on_starlette:both", "route, drops headers"),
    "wsgi": Adapter(
        GUNICORN, "on_flask:middleware", "blocking, keeps any 500, outside cors, sees no timeout"
    ),
    "flask": Adapter(GUNICORN, "on_flask:extension", "sees preflights"),
    "flask-route": Adapter(GUNICORN, "on_flask:decorator", "route"),
    "django": Adapter(GUNICORN, "on_django:middleware"),
    "django-async": Adapter(UVICORN, "on_django:async_middleware"),
    "django-view": Adapter(GUNICORN, "on_django:decorator", "route, sees no abort"),
    "django-async-view": Adapter(UVICORN, "on_django:async_decorator", "route, sees no abort"),
    "drf": Adapter(GUNICORN, "on_django:throttle", "route"),
    "express": Adapter("node", "express", "keeps any 500, sees no timeout"),
    "express-4.0": Adapter("node", "express-4", "keeps any 500, sees no timeout"),
    "fastify": Adapter("node", "fastify", "keeps any 500, sees no timeout"),
    "fastify-4.0": Adapter("node", "fastify-4", "keeps any 500, sees no timeout, no cors"),
    "fastify-route": Adapter("node", "fastify-route", "keeps any 500, sees no timeout"),
    "hono": Adapter("node", "hono"),
    "hono-4.0": Adapter("node", "hono-4.0"),
    "hono-workerd": Adapter("node", "workerd:hono", "no redis, sees only resets"),
    "fetch-workerd": Adapter("node", "workerd:fetch", "sees no abort, no cors, no redis, sees only resets"),
}


def pytest_addoption(parser):
    parser.addoption("--only-python", action="store_true")


def pytest_generate_tests(metafunc):
    if "server" in metafunc.fixturenames:
        left_out = {mark.args[0] for mark in metafunc.definition.iter_markers("unless")}
        names = [
            name
            for name, adapter in ADAPTERS.items()
            if not (metafunc.config.getoption("only_python") and adapter.server == "node")
            and left_out.isdisjoint(adapter.all_traits())
        ]
        metafunc.parametrize("server", names, indirect=True)


def pytest_configure(config):
    config.addinivalue_line("markers", "unless(trait): the case is not for adapters with this trait")


class Site:
    def __init__(self, port, traits):
        self.port, self.traits = port, traits
        # A server may close a connection after an error, so none is used twice. Cloudflare adds its header.
        headers = {"Connection": "close", "CF-Connecting-IP": "127.0.0.1"}
        self.client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=PATIENCE, trust_env=False
        )

    def order(self, *words):
        return self.client.get("/control", headers={"X-Order": json.dumps(words)}).raise_for_status().json()

    def mistake(self, *limits, **options):
        """Build the adapter anew, and return its error if that fails."""
        limits = [limit if isinstance(limit, dict) else {"limiter": limit} for limit in limits]
        return self.order("build", {"limits": limits, **options})

    def build(self, *limits, **options):
        assert self.mistake(*limits, **options) is None

    def get(self, **orders):
        return self.client.get("/", headers={f"x-{name}": str(value) for name, value in orders.items()})

    def used(self, key="127.0.0.1", limit=0):
        return self.order("used", limit, key)

    def until_slots(self, in_flight, waiting=0, limit=0):
        self.until(lambda: self.order("slots", limit)[1:] == [in_flight, waiting])

    def events(self, kind):
        return [event[1:] for event in self.order("events") if event[0] == kind]

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + PATIENCE / 3
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)


def start(adapter):
    if adapter.server == "node":
        command = ["node", HERE.parents[2] / "wasm/test/sites/serve.js", adapter.site]
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        with process.stdout:
            return process, int(process.stdout.readline())
    # The socket listens already, so a request waits for the server to start.
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        command = [sys.executable, "-m", *adapter.server.format(fd=listener.fileno()).split(), adapter.site]
        return subprocess.Popen(
            command, cwd=HERE / "sites", pass_fds=[listener.fileno()]
        ), listener.getsockname()[1]


@pytest.fixture(scope="session")
def running():
    """Each server, from its first case to the end."""
    servers = {}
    yield servers
    for process, _ in servers.values():
        process.terminate()
    for process, site in servers.values():
        site.client.close()
        process.wait()


@pytest.fixture
def server(request, running):
    if request.param not in running:
        process, port = start(ADAPTERS[request.param])
        running[request.param] = process, Site(port, ADAPTERS[request.param].all_traits())
    _, site = running[request.param]
    site.build("1/s")
    yield site
    site.order("open")
