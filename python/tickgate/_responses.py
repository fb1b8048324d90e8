"""What `on_denied` gives to plain ASGI or WSGI middleware, where it is not an application already."""

from typing import Any

from ._headers import Headers


def django_parts(response: Any) -> tuple[int, Headers, bytes]:
    """The status, header lines and body of a response of Django, which cannot send itself."""
    if not all(hasattr(response, name) for name in ("status_code", "cookies", "content")):
        raise TypeError(f"on_denied must return a response, not {type(response).__name__}")
    cookies = [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    return response.status_code, [*response.items(), *cookies], response.content
