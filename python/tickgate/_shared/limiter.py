"""A shared limiter's policy, and how it changes."""

from typing import Any, TypeVar

from .._follow import follow, read_response
from .._limiter import Limiter
from .._native import Operation, Policy, SharedPolicy
from .._records import Rule
from .._types import Cost, Key, ResponseHeaders
from .link import Link, Terms

S = TypeVar("S", bound="SharedLimiter")


class SharedLimiter:
    def __init__(self, link: Link, policy: str) -> None:
        self._link, self._lines = link, link.lines
        self._terms = self._terms_of(policy, None)

    @property
    def policy(self) -> str:
        """The policy, as text that parses back to it."""
        return str(self._policy)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The policy's rules, in order."""
        return self._policy.rules()

    def set_policy(self, policy: str) -> None:
        """Decide by `policy` from now on. What each key has used comes with it. It needs a `scope`.

        Other limiters of the scope keep their own policies, here and in other processes.
        """
        self._terms = self._changed_terms("set_policy", policy)
        self._lines.hear_of_policy()

    def with_policy(self: S, policy: str) -> S:
        """Return a limiter with the same keys, connection and waiters, which decides by `policy`.

        It needs a `scope`.
        """
        other = object.__new__(type(self))
        vars(other).update(vars(self), _terms=self._changed_terms("with_policy", policy))
        return other

    def __repr__(self) -> str:
        return self._terms.label

    @property
    def _policy(self) -> Policy:
        return self._terms.policy

    def _start(self, operation: Operation, key: Key, cost: Cost, argument: Any = None) -> Any:
        return self._link.start(self._terms, (operation, key, cost, argument, None))

    async def _follow(
        self,
        key: Key,
        status: int,
        headers: ResponseHeaders,
        charged_at_ns: int | None,
        now_ns: int | None,
        *,
        blocking: bool,
    ) -> bool:
        terms, response = self._terms, read_response(status, headers)

        def start(operation: Operation, cost: Cost, argument: Any) -> Any:
            return self._link.start(terms, (operation, key, cost, argument, now_ns))

        return await follow(self._lines, terms.policy, start, key, response, charged_at_ns, blocking=blocking)

    def _changed_terms(self, method: str, policy: str) -> Terms:
        if self._link.options.scope is None:
            raise ValueError(
                f"{method} needs a limiter that was made with a scope, such as scope='api'; "
                "without one, another policy would have other keys and fresh counts"
            )
        return self._terms_of(policy, self._terms.local)

    def _terms_of(self, text: str, local: Limiter | None) -> Terms:
        scope, prefix, algorithm, _, on_failure, _ = self._link.options
        policy = Policy(text, algorithm)
        shared, text = SharedPolicy(policy), str(policy)
        if isinstance(on_failure, Limiter):
            local = on_failure
            # Otherwise the first call of an outage would be the one to find out.
            own, its = ({rule.unit for rule in rules} for rules in (policy.rules(), local.rules))
            if own != its:
                raise ValueError(f"the on_failure limiter must count {sorted(own)}, not {sorted(its)}")
        elif on_failure == "local":
            local = Limiter(text) if local is None else local.with_policy(text)
        scoped = "" if scope is None else f", scope={scope!r}"
        return Terms(policy, shared, local, f"{type(self).__name__}({text!r}{scoped}, prefix={prefix!r})")
