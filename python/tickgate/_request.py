"""A request, the same under ASGI and WSGI, and the key of its client."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, MutableMapping
from functools import cached_property
from typing import Any

from ._native import address_key, join_forwarded_for

# Where a scope lists the verdicts that the nearest ASGI middleware will settle.
UNSETTLED = "tickgate.unsettled"
# Where an environ notes that the handler raised, for frameworks that show middleware only a 500.
RAISED = "tickgate.raised"


def client_key(
    peer: str | None, forwarded_for: str | None = None, *, trusted_proxies: int = 0, ipv6_prefix: int = 56
) -> str:
    """Return the default key of middleware: the client's address, in its one spelling.

    `peer` is the socket's address, and `forwarded_for` every X-Forwarded-For line, joined by commas. With
    no address it raises ValueError, since all such clients would share a key.
    """
    if key := address_key(peer or "", forwarded_for or "", trusted_proxies, ipv6_prefix):
        return key
    raise ValueError("the request has no client address, from its peer or from a trusted proxy")


class Request(ABC):
    """What the functions among the options of ASGI, WSGI and FastAPI middleware are given.

    `raw` is the ASGI scope or the WSGI environ.
    """

    def __init__(self, raw: MutableMapping[str, Any], client_key: Callable[[str, str], str]) -> None:
        self.raw = raw
        self._client_key = client_key

    @property
    @abstractmethod
    def method(self) -> str:
        """The method, such as "GET"."""

    @property
    @abstractmethod
    def path(self) -> str:
        """The path, decoded and without the query."""

    @cached_property
    def headers(self) -> Mapping[str, str]:
        """The headers, by lower-case name. Repeated lines are joined by commas."""
        return self._read_headers()

    @property
    def client(self) -> str:
        """The client's address in its one spelling, which is the default key."""
        return self._client_key(*self._origin())

    @abstractmethod
    def _read_headers(self) -> dict[str, str]: ...

    @abstractmethod
    def _origin(self) -> tuple[str, str]:
        """The peer's address, and X-Forwarded-For."""


def takes_response(scope: Mapping[str, Any]) -> bool:
    """Some ASGI servers, such as Daphne, let a WebSocket's handshake be refused only by closing it."""
    return scope["type"] == "http" or "websocket.http.response" in (scope.get("extensions") or ())


class AsgiRequest(Request):
    @property
    def method(self) -> str:
        # The scope of a WebSocket has none.
        return str(self.raw.get("method", "GET"))

    @property
    def path(self) -> str:
        return str(self.raw["path"])

    def _read_headers(self) -> dict[str, str]:
        lines: dict[bytes, list[bytes]] = {}
        for name, value in self.raw.get("headers", ()):
            lines.setdefault(name.lower(), []).append(value)
        return {name.decode("latin-1"): b",".join(values).decode("latin-1") for name, values in lines.items()}

    def _origin(self) -> tuple[str, str]:
        host, _ = self.raw.get("client") or ("", None)
        return host or "", join_forwarded_for(self.raw.get("headers", ()))


class WsgiRequest(Request):
    @property
    def method(self) -> str:
        return str(self.raw["REQUEST_METHOD"])

    @property
    def path(self) -> str:
        # WSGI passes the path's bytes as Latin-1.
        path: str = self.raw.get("SCRIPT_NAME", "") + self.raw.get("PATH_INFO", "")
        return path.encode("latin-1", "replace").decode(errors="replace")

    def _read_headers(self) -> dict[str, str]:
        return {
            name.removeprefix("HTTP_").replace("_", "-").lower(): value
            for name, value in self.raw.items()
            if name.startswith("HTTP_") or (name in ("CONTENT_TYPE", "CONTENT_LENGTH") and value)
        }

    def _origin(self) -> tuple[str, str]:
        return self.raw.get("REMOTE_ADDR") or "", self.raw.get("HTTP_X_FORWARDED_FOR") or ""
