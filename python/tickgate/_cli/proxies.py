"""Notices when the key is a proxy's address, and not its clients'."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from .addresses import address_of, is_address
from .columns import Column, Columns, joined
from .text import percent, quoted


class ProxyWatch:
    """Looks for keys that each stand for several forwarded addresses, as a load balancer's own does."""

    _MAX_PAIRS = 10_000

    def __init__(self, key: Columns, forwarded: Column) -> None:
        self._key, self.forwarded = key, forwarded
        self._pairs: Counter[tuple[str, str | None]] = Counter()

    def add(self, key: str, forwarded: str | None) -> None:
        if len(self._pairs) < self._MAX_PAIRS:
            self._pairs[key, forwarded] += 1

    def doubts(self) -> Iterator[str]:
        lines: Counter[str] = Counter()
        behind: defaultdict[str, set[str]] = defaultdict(set)
        for (key, forwarded), count in self._pairs.items():
            lines[key] += count
            if forwarded and is_address(forwarded):
                behind[key].add(address_of(forwarded))
        proxies = [key for key, _ in lines.most_common() if len(behind[key]) > 1]
        if (proxied := sum(lines[key] for key in proxies)) * 2 > lines.total():
            yield (
                f"{percent(proxied, lines.total())} of requests have a key such as {quoted(proxies[0])} "
                f"in {quoted(joined(self._key))}, while their forwarded address varies"
            )
            yield f"  if that is a proxy's own address, add --key {self.forwarded.name}"
