"""A FastAPI dependency that limits one route, or one router."""

from ._dependency import RateLimit

__all__ = ["RateLimit"]
