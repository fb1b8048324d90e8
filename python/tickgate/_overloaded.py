"""The error of a caller that gets no slot."""


class OverloadedError(Exception):
    """There is no room for more work in flight. After a timeout, it is a TimeoutError too.

    `is_key_limit` says whether the caller's own key held all that `per_key` allows.
    """

    __module__ = "tickgate"
    is_key_limit: bool = False


class _TimedOutError(OverloadedError, TimeoutError):
    pass


def refusal(message: str, is_key_limit: bool, is_timeout: bool) -> OverloadedError:
    error = (_TimedOutError if is_timeout else OverloadedError)(message)
    error.is_key_limit = is_key_limit
    return error
