"""Holds a route's slots from inside a dependency."""

from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.requests import HTTPConnection
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from .._holding import Holding


async def until_sent(response: Response) -> AsyncIterator[list[Holding]]:
    """FastAPI ends a dependency that yields once the response has been sent."""
    holdings: list[Holding] = []
    end: int | BaseException | None = None
    try:
        yield holdings
        end = response.status_code or 200
    except (HTTPException, RequestValidationError) as answer:
        end = answer.status_code if isinstance(answer, HTTPException) else 422
        raise
    except BaseException as error:
        end = error
        raise
    finally:
        for holding in holdings:
            holding.free(end)


async def hang_up(connection: HTTPConnection) -> bool:
    """Word of it comes behind the body, and a dependency cannot put back what it reads of that."""
    if not isinstance(connection, Request):
        return False
    headers = connection.headers
    is_plain_get = connection.method in ("GET", "HEAD") and "transfer-encoding" not in headers
    is_empty = headers.get("content-length", "0" if is_plain_get else None) == "0"
    if not is_empty and getattr(connection.scope.get("route"), "body_field", None) is None:
        return False
    # FastAPI has read any body for the route's parameters. If it was a form, it cannot be read again.
    try:
        with suppress(RuntimeError):
            await connection.body()
    except ClientDisconnect:
        return True
    return bool((await connection.receive())["type"] == "http.disconnect")
