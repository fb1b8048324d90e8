"""Transports for httpx and httpx2 that keep within a server's limits.

    client = httpx.Client(transport=Transport("10/s", concurrency=4))
    openai.AsyncOpenAI(http_client=httpx2.AsyncClient(transport=AsyncTransport()))

One class serves both libraries, and imports neither: it uses the one that its requests come from.
"""

import functools
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from ._caller import Caller, Concurrency, CostOption, Exchange, KeyOption, Limits, Release
from ._calls import finish
from ._follow import Response
from ._types import Duration

if TYPE_CHECKING:
    import httpx
    import httpx2

    class _Sync(httpx.BaseTransport, httpx2.BaseTransport): ...  # type: ignore[misc]

    class _Async(httpx.AsyncBaseTransport, httpx2.AsyncBaseTransport): ...  # type: ignore[misc]

else:
    # Anthropic's client refuses a transport that derives from a class of httpx.
    class _Sync: ...

    class _Async: ...


__all__ = ["AsyncTransport", "Transport"]

T = TypeVar("T")

# What a client has if it is given no timeout. Held against a wait for quota, it would fail any batch.
_DEFAULT_TIMEOUT = {"connect": 5.0, "read": 5.0, "write": 5.0, "pool": 5.0}

# As in the clients of OpenAI and Anthropic. With fewer, calls would queue again after their turn had come.
_CONNECTIONS = {"max_connections": 1000, "max_keepalive_connections": 100}


class _Transport:
    _blocking: bool

    def __init__(
        self,
        limits: Limits = None,
        *,
        key: KeyOption = None,
        cost: CostOption = 1,
        concurrency: Concurrency = None,
        retries: int = 3,
        max_wait: Duration = 300,
        transport: Any = None,
    ) -> None:
        """
        limits: a policy's text, or any limiter. The server's headers can only tighten it.
        key: what is paced together, or a function of the request that gives it. The default is the host.
        cost: a number or amounts by unit, such as {"tokens": 500}, or a function of the request.
        concurrency: the most calls in flight for each key, or "auto".
        retries: how many times a refused call is sent again.
        max_wait: if the server asks for a wait of more seconds than this, the caller gets its refusal.
        transport: the one that sends, for a proxy, a certificate or HTTP/2.
        """
        method = "handle_request" if self._blocking else "handle_async_request"
        if transport is not None and not hasattr(transport, method):
            raise TypeError(f"transport must have {method}, which {type(transport).__name__} does not")
        self._caller = Caller(limits, key, cost, concurrency, retries, max_wait, blocking=self._blocking)
        self._given, self._making = transport, threading.Lock()
        self._made: dict[object, Any] = {}

    def _exchange(self, request: Any) -> "_Exchange":
        library = _library_of(request.__class__)
        if (inner := self._given or self._made.get(library)) is None:
            make = library.HTTPTransport if self._blocking else library.AsyncHTTPTransport
            with self._making:
                inner = self._made.get(library) or make(limits=library.Limits(**_CONNECTIONS))
                self._made[library] = inner
        return _Exchange(library, inner, request, self._blocking)

    def _inner(self) -> list[Any]:
        return [self._given] if self._given else list(self._made.values())


class Transport(_Transport, _Sync):
    """Paces the calls of a Client by a policy and by the server's headers, and retries refused ones."""

    _blocking = True

    def handle_request(self, request: Any) -> Any:
        return finish(self._caller.call(self._exchange(request)))

    def close(self) -> None:
        for inner in self._inner():
            inner.close()

    def __enter__(self: T) -> T:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncTransport(_Transport, _Async):
    """Paces the calls of an AsyncClient by a policy and by the server's headers, and retries refused ones."""

    _blocking = False

    async def handle_async_request(self, request: Any) -> Any:
        return await self._caller.call(self._exchange(request))

    async def aclose(self) -> None:
        for inner in self._inner():
            await inner.aclose()

    async def __aenter__(self: T) -> T:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class _Exchange(Exchange[Any]):
    def __init__(self, library: Any, inner: Any, request: Any, blocking: bool) -> None:
        self._library, self._inner, self._blocking = library, inner, blocking
        self.request, self.host, self.method = request, request.url.netloc.decode(), request.method
        self.is_replayable = isinstance(request.stream, library.ByteStream)
        if self.is_replayable:
            # After a redirect, a cost function would find no `content`.
            request.read()
        timeouts = request.extensions.get("timeout", {})
        self.timeout = None if timeouts == _DEFAULT_TIMEOUT else timeouts.get("pool")

    async def send(self) -> Any:
        if self._blocking:
            return self._inner.handle_request(self.request)
        return await self._inner.handle_async_request(self.request)

    def head(self, response: Any) -> Response:
        return response.status_code, response.headers.multi_items()

    async def discard(self, response: Any) -> None:
        if self._blocking:
            response.close()
        else:
            await response.aclose()

    def hold(self, response: Any, release: Release) -> None:
        # An upgraded connection is not closed through its response.
        if response.is_closed or response.status_code == 101:
            release(None)
        else:
            response.stream = _held_stream(self._library)(response.stream, release)

    def timed_out(self, message: str) -> Exception:
        return self._library.PoolTimeout(message, request=self.request)  # type: ignore[no-any-return]


class _Held:
    """A response's body, which frees a slot when it is closed or fails."""

    def __init__(self, stream: Any, release: Release) -> None:
        self._stream, self._release = stream, release

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self._stream
        except Exception as error:
            self._release(error)
            raise

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                yield chunk
        except Exception as error:
            self._release(error)
            raise

    def close(self) -> None:
        try:
            self._stream.close()
        finally:
            self._release(None)

    async def aclose(self) -> None:
        try:
            await self._stream.aclose()
        finally:
            self._release(None)


@functools.cache
def _library_of(request_class: type) -> Any:
    packages = (base.__module__.partition(".")[0] for base in request_class.__mro__)
    return sys.modules["httpx2" if "httpx2" in packages else "httpx"]


@functools.cache
def _held_stream(library: Any) -> type[_Held]:
    """Each library insists on streams of its own classes."""
    return type("HeldStream", (_Held, library.SyncByteStream, library.AsyncByteStream), {})
