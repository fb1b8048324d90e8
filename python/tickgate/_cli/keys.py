"""Which column tells the clients apart, and any doubt about it, as a wrong key's report looks right."""

from collections.abc import Callable, Iterator, Sequence

from .addresses import address_of, is_address
from .columns import Column, Columns, listed, required
from .names import ADDRESS, CLIENT, FORWARDED, HOSTS, IDENTITIES, KEYS, SERVER, plain
from .text import quoted

#: The texts in a file's first lines, by column.
Sample = dict[str, list[str]]

_BLANKS = ("", "-")
#: JSON may have a field for each header that was ever sent.
_MAX_SEARCHED_COLUMNS = 200


def without_ports(column: Column) -> Column:
    """Only if its name says that it holds clients. In a column of servers, the port is meant."""
    name = plain(column.name)
    is_client = name in KEYS or FORWARDED.fullmatch(name) or (CLIENT.search(name) and not SERVER.search(name))
    is_bare = column.clean is str.strip and name not in IDENTITIES
    return Column(column.name, address_of) if is_client and is_bare else column


class KeyChoice:
    """The user's `--key`, or else the likeliest column that the first lines fill."""

    def __init__(
        self, wanted: str | None, names: Sequence[str], sampler: Callable[[Sequence[str]], Sample]
    ) -> None:
        self._names, self._sampler = names, sampler
        self.columns: Columns = ()
        #: A forwarded address that is not the key, but may have to be.
        self.forwarded: Column | None = None
        self.doubts: list[str] = []
        if wanted is None:
            self._guess()
        elif wanted != "none":
            self.columns = tuple(map(without_ports, required("--key", wanted, names)))
        for column in self.columns:
            self.doubts += _on_addresses(column, sampler([column.name])[column.name])

    def _guess(self) -> None:
        plains = {name: plain(name) for name in self._names}
        forwarded = [name for name in plains if FORWARDED.fullmatch(plains[name])]
        hosts = [name for name in plains if plains[name] in HOSTS]
        named = [name for key in KEYS for name in plains if plains[name] == key]
        others = [name for name in plains if name and name not in (*named, *forwarded, *hosts)]
        named += [
            name for name in others if ADDRESS.fullmatch(plains[name]) and "upstream" not in plains[name]
        ]
        has_address = bool(_holding_addresses(self._sampler(named)))
        searched = [] if has_address else [name for name in others if name not in named]
        unnamed = _holding_addresses(self._sampler(searched[:_MAX_SEARCHED_COLUMNS]))
        clients = named + [name for name in unnamed if not SERVER.search(plains[name])]
        if not (ranked := clients + forwarded + hosts):
            self.doubts += [
                "found no key column, so all requests share one key",
                f"  --key takes none, or one of: {listed(self._names)}",
            ]
            return
        sample = self._sampler(ranked + unnamed)
        chosen = _first_filled(clients + forwarded, sample) or _first_filled(hosts, sample) or ranked[0]
        [column] = required("--key", chosen, self._names)
        self.columns = (Column(chosen, address_of) if chosen in unnamed else without_ports(column),)
        # A host is a site, unless it holds addresses that vary or are the only ones.
        doubtful = {name: sample[name] for name in hosts if not has_address or len(set(sample[name])) > 1}
        rivals = unnamed if chosen in hosts else clients + _holding_addresses(doubtful)
        self.doubts += _on_rivals(chosen, rivals, sample)
        if chosen in hosts and (ranked != hosts or len(set(sample[chosen])) == 1 < len(sample[chosen])):
            self.doubts.append(
                f"the key is {quoted(chosen)}, which may be the site and not the client; see --key"
            )
        if chosen not in forwarded and (present := [name for name in forwarded if any(sample[name])]):
            self.forwarded = Column(max(present, key=lambda name: _filled(sample[name])))


def _filled(texts: Sequence[str]) -> int:
    return sum(text.strip() not in _BLANKS for text in texts)


def _first_filled(names: Sequence[str], sample: Sample) -> str | None:
    """The first column that is nine tenths as full as the fullest."""
    filled = {name: _filled(sample[name]) for name in names}
    return next((name for name in names if filled[name] * 10 >= max(filled.values()) * 9 > 0), None)


def _holding_addresses(sample: Sample) -> list[str]:
    return [name for name, texts in sample.items() if sum(map(is_address, texts)) * 2 > _filled(texts)]


def _on_rivals(chosen: str, rivals: Sequence[str], sample: Sample) -> Iterator[str]:
    keys = list(map(address_of, sample[chosen]))
    for rival in rivals:
        if _filled(sample[rival]) * 2 > _filled(keys) and list(map(address_of, sample[rival])) != keys:
            yield f"took {quoted(chosen)} for the key, but {quoted(rival)} could be it; choose with --key"


def _on_addresses(key: Column, texts: Sequence[str]) -> Iterator[str]:
    longer = [text.strip() for text in texts if address_of(text) != text.strip()]
    if key.clean is address_of:
        if chain := next((text for text in longer if "," in text), None):
            yield f"took the first address of lists such as {quoted(chain)}; a client can forge that one"
    elif longer:
        yield f"keys such as {quoted(longer[0])} are compared whole; only a client's column loses its ports"
