"""Django: an entry for MIDDLEWARE, a view decorator, and a throttle for Django REST framework.

The functions among the options get the framework's own request, and may be plain or async under either
kind of server. A view finds the decision that binds in `request.tickgate`.
"""

from ._decorator import rate_limit
from ._middleware import RateLimitMiddleware
from ._throttle import throttle_class

__all__ = ["RateLimitMiddleware", "rate_limit", "throttle_class"]
