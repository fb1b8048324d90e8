"""A request, the same under ASGI and WSGI."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, MutableMapping
from functools import cached_property
from typing import Any

from ._native import ClientKeys


class Request(ABC):
    """What the `key`, `cost`, `exempt` and `on_denied` functions of middleware are given.

    `raw` is the ASGI scope or the WSGI environ.
    """

    def __init__(self, raw: MutableMapping[str, Any], client_keys: ClientKeys) -> None:
        self.raw = raw
        self._client_keys = client_keys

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
        forwarded_for = self.headers.get("x-forwarded-for") if self._client_keys.trusts_proxies else None
        return self._client_keys.key(self._peer(), forwarded_for)

    @abstractmethod
    def _read_headers(self) -> dict[str, str]: ...

    @abstractmethod
    def _peer(self) -> str: ...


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

    def _peer(self) -> str:
        host, _ = self.raw.get("client") or ("", None)
        return host or ""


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

    def _peer(self) -> str:
        return self.raw.get("REMOTE_ADDR") or ""
