"""Somebody's API on loopback, and one way to call it through each library that has a transport."""

import contextlib
import importlib
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import anyio.from_thread
import requests

from tickgate import ManualClock
from tickgate.httpx import AsyncTransport, Transport
from tickgate.requests import Adapter


class Seen(NamedTuple):
    method: str
    path: str
    body: bytes
    # By the API's clock.
    seconds: float


class Api(ThreadingHTTPServer):
    """Gives the `replies` in order, and then what `answer` gives. Status 0 hangs up."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.clock, self.replies, self.seen = ManualClock(auto_advance=True), [], []
        self.answer = lambda seen: (200, {})
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def reply(self):
        api, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        while self.headers.get("transfer-encoding") and (line := self.rfile.readline()).strip():
            body += self.rfile.read(int(line, 16)) + (self.rfile.readline().strip() if int(line, 16) else b"")
        api.seen.append(seen := Seen(self.command, self.path, body, api.clock() / 1e9))
        status, headers = api.replies.pop(0) if api.replies else api.answer(seen)
        if status:
            self.send_response_only(status)
            for name, value in {"content-length": 11, "content-type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b'{"id": "1"}')

    do_GET = do_POST = reply


class Requests:
    timeout_error, transport_error = requests.ConnectTimeout, requests.ConnectionError

    def __init__(self, stack, *limits, **options):
        self.session = stack.enter_context(requests.Session())
        self.session.trust_env = False
        self.session.mount("http://", Adapter(*limits, **options))

    def send(self, url, method="GET", body=None, **options):
        return self.session.request(
            method, url, data=iter(body) if isinstance(body, list) else body, **options
        )

    def read(self, response):
        return response.content

    def close(self, response):
        response.close()


class Httpx:
    def __init__(self, library, stack, *limits, **options):
        library = importlib.import_module(library)
        self.timeout_error, self.transport_error = library.PoolTimeout, library.TransportError
        self.client = self.open(library, stack, *limits, **options)

    def open(self, library, stack, *limits, **options):
        return stack.enter_context(library.Client(transport=Transport(*limits, **options)))

    def send(self, url, method="GET", body=None, stream=False, **options):
        content = self.stream(body) if isinstance(body, list) else body
        request = self.client.build_request(method, url, content=content, **options)
        return self.run(partial(self.client.send, request, stream=stream, follow_redirects=True))

    stream = iter

    def run(self, call):
        return call()

    def read(self, response):
        return response.read()

    def close(self, response):
        response.close()


class AsyncHttpx(Httpx):
    """Its event loop has a thread of its own."""

    def __init__(self, library, backend, stack, *limits, **options):
        self.portal = stack.enter_context(anyio.from_thread.start_blocking_portal(backend))
        super().__init__(library, stack, *limits, **options)

    def open(self, library, stack, *limits, **options):
        client = library.AsyncClient(transport=AsyncTransport(*limits, **options))
        return stack.enter_context(self.portal.wrap_async_context_manager(client))

    async def stream(self, chunks):
        for chunk in chunks:
            yield chunk

    def run(self, call):
        return self.portal.call(call)

    def read(self, response):
        return self.run(response.aread)

    def close(self, response):
        self.run(response.aclose)


CLIENTS = {
    "requests": Requests,
    "httpx": partial(Httpx, "httpx"),
    "httpx2": partial(Httpx, "httpx2"),
    "httpx-asyncio": partial(AsyncHttpx, "httpx", "asyncio"),
    "httpx2-asyncio": partial(AsyncHttpx, "httpx2", "asyncio"),
    "httpx-trio": partial(AsyncHttpx, "httpx", "trio"),
}


@contextlib.contextmanager
def clients(kind):
    """Gives a function that takes a transport's arguments."""
    with contextlib.ExitStack() as stack:
        yield partial(CLIENTS[kind], stack)
