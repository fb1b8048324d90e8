"""An adapter for requests that keeps within a server's limits.

session = requests.Session()
session.mount("https://", Adapter("10/s", concurrency=4))
"""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from requests import ConnectTimeout, PreparedRequest, Response
from requests.adapters import HTTPAdapter
from urllib3.util import Timeout, parse_url

from . import _follow
from ._caller import Caller, Concurrency, CostOption, Exchange, KeyOption, Limits, Release
from ._calls import finish
from ._types import Duration

__all__ = ["Adapter"]


class Adapter(HTTPAdapter):
    """Paces the calls of a Session by a policy and by the server's headers, and retries refused ones.

    limits: a policy's text, or any limiter. The server's headers can only tighten it.
    key: what is paced together, or a function of the PreparedRequest that gives it. The default is the host.
    cost: a number or amounts by unit, such as {"tokens": 500}, or a function of the PreparedRequest.
    concurrency: the most calls in flight for each key, or "auto".
    retries: how many times a refused call is sent again.
    max_wait: if the server asks for a wait of more seconds than this, the caller gets its refusal.

    Other options are those of HTTPAdapter, such as `pool_maxsize`.
    """

    def __init__(
        self,
        limits: Limits = None,
        *,
        key: KeyOption = None,
        cost: CostOption = 1,
        concurrency: Concurrency = None,
        retries: int = 3,
        max_wait: Duration = 300,
        **options: Any,
    ) -> None:
        self._caller = Caller(limits, key, cost, concurrency, retries, max_wait, blocking=True)
        super().__init__(**options)

    def send(
        self, request: PreparedRequest, stream: bool = False, timeout: Any = None, *args: Any, **kwargs: Any
    ) -> Response:
        send = partial(super().send, request, stream, timeout, *args, **kwargs)
        return finish(self._caller.call(_Exchange(request, timeout, send)))

    def __getstate__(self) -> Any:
        raise TypeError("an Adapter cannot be copied or pickled, as the copy would have limits of its own")


class _Exchange(Exchange[Response]):
    def __init__(self, request: PreparedRequest, timeout: Any, send: Callable[[], Response]) -> None:
        url = parse_url(request.url or "")
        is_usual_port = url.port == {"http": 80, "https": 443}.get(url.scheme or "")
        self.request, self.method, self._send = request, request.method or "", send
        self.host = (url.host if is_usual_port else url.netloc) or ""
        self.is_replayable = isinstance(request.body, bytes | str | None)
        if isinstance(timeout, Timeout):
            timeout = Timeout.resolve_default_timeout(timeout.connect_timeout)
        self.timeout = timeout[0] if isinstance(timeout, tuple) else timeout

    async def send(self) -> Response:
        return self._send()

    def head(self, response: Response) -> _follow.Response:
        return response.status_code, list(response.headers.items())

    async def discard(self, response: Response) -> None:
        response.close()

    def hold(self, response: Response, release: Release) -> None:
        # urllib3 calls this at the end of the body and on an error, and requests on `close`. The reference is
        # weak so that a response which is dropped frees its slot at once.
        release_conn = weakref.WeakMethod(response.raw.release_conn)

        def release_both() -> None:
            if method := release_conn():
                method()
            release(None)

        response.raw.release_conn = release_both

    def timed_out(self, message: str) -> Exception:
        return ConnectTimeout(message, request=self.request)
