"""Finds a route's status from inside a dependency, for an app with no RateLimitMiddleware.

FastAPI shows a dependency what the route raises, and the status of data that it returns. It does not
show a Response that the route makes itself, and to take that for a 200 would refund a failed login.
"""

import logging
from collections.abc import AsyncIterator

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from fastapi.requests import HTTPConnection
from starlette.exceptions import HTTPException

from .._guard import Verdict
from .._request import UNSETTLED


class _Watched(Response):
    """FastAPI asks the dependencies' response for its status only if it builds the real one."""

    was_asked = False

    def __getattribute__(self, name: str) -> object:
        if name == "status_code":
            self.was_asked = True
        return super().__getattribute__(name)


async def settling(connection: HTTPConnection, response: Response) -> AsyncIterator[list[Verdict]]:
    unsettled: list[Verdict] = []
    if UNSETTLED not in connection.scope:
        response.__class__ = _Watched
    try:
        yield unsettled
    except (HTTPException, RequestValidationError) as answer:
        for verdict in unsettled:
            await verdict.settle(answer.status_code if isinstance(answer, HTTPException) else 422)
        raise
    if unsettled and not getattr(response, "was_asked", False):
        logging.getLogger("tickgate").error(
            "%r returned a Response of its own, whose status a dependency cannot see, so the booked cost "
            "stays. Add tickgate.asgi.RateLimitMiddleware to the app, and settle will see every status.",
            connection.url.path,
        )
        return
    for verdict in unsettled:
        await verdict.settle(response.status_code or connection.scope["route"].status_code or 200)
