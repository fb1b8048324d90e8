"""The formats whose fields stand in a fixed order. To read another, add it to `LAYOUTS`."""

from dataclasses import dataclass

#: Where `Layout.target` goes. It is left out unless it is wanted, as it slows a match by a sixth.
TARGET = "(?#target)"


@dataclass(frozen=True)
class Layout:
    """Regular expressions, whose named groups are the columns."""

    name: str
    #: What a line must start with.
    start: str
    #: What may follow. It is matched only if one of its columns is wanted.
    rest: str = ""
    #: What the start of a request holds.
    target: str = r'(?P<method>[^ "]*) ?(?P<path>[^ "?]*)'
    #: Why a line that does not match is skipped.
    mismatch: str = "not in the format of the other lines"


# Between quotes. The first branch is much quicker, and takes all text with no escape near a quote.
_TEXT = r'[^"]*(?=")(?<!\\)|[^"\\]*(?:\\.[^"\\]*)*'
_ISO_TIME = r"(?P<time>\d{4}-\d\d-\d\dT[^ \]]+)"
# These formats always write a port, and may put no brackets around an IPv6 address.
_CLIENT_AND_PORT = r"(?P<client>[^ ]+):\d+"
_REQUEST = rf'"{TARGET}(?P<request>{_TEXT})"'
_WITHOUT_ORIGIN = r'(?P<method>[^ "]*) ?(?:\w+://[^ "/?]*)?(?P<path>[^ "?]*)'
# With a port, it would be an upstream server's.
_BARE_IPV4 = r"\d+\.\d+\.\d+\.\d+(?=[\s,]|$)"
_REFERER_AND_AGENT = rf' "(?P<referer>{_TEXT})" "(?P<agent>{_TEXT})"'

LAYOUTS = (
    Layout(
        "access log",
        r"(?:(?P<vhost>[\w.-]+:\d+|[^ ,]+(?= [^ ]+ - )) )??(?P<client>[^ ]+) "
        # A user's name may have spaces. Asking for "-" before it keeps extra fields from passing as one.
        r"(?P<ident>-(?= )|[^ ]+(?= [^ ]+ \[)) (?P<user>[^\[]+) \[(?P<time>[^\]]+)\] "
        rf"{_REQUEST} (?P<status>\d\d\d|-) (?P<bytes>\d+|-)(?!\S)",
        rf'{_REFERER_AND_AGENT}(?: "?(?P<forwarded_for>(?<=")(?:{_TEXT})(?=")|{_BARE_IPV4}))?',
        mismatch="not in the common or combined log format",
    ),
    Layout(
        # An Application Load Balancer's line is a Classic one with a protocol before it.
        "AWS load balancer log",
        rf"(?:(?P<protocol>\w+) )?{_ISO_TIME} (?P<balancer>[^ ]+) {_CLIENT_AND_PORT} (?P<target>[^ ]+) "
        r"(?:[-\d.]+ ){3}(?P<status>\d+|-) [^ ]+ (?P<received_bytes>\d+) (?P<bytes>\d+) " + _REQUEST,
        rf' "(?P<agent>{_TEXT})"(?: [^ ]+ [^ ]+ [^ ]+ "[^"]*" "(?P<vhost>[^"]*)")?',
        _WITHOUT_ORIGIN,
    ),
    Layout(
        "AWS network load balancer log",
        rf"tls [\d.]+ {_ISO_TIME} (?P<balancer>[^ ]+) [^ ]+ {_CLIENT_AND_PORT} (?P<target>[^ ]+) "
        r"[-\d]+ [-\d]+ (?P<received_bytes>\d+) (?P<bytes>\d+) ",
    ),
    Layout(
        "S3 access log",
        r"[^ ]+ (?P<bucket>[^ ]+) \[(?P<time>[^\]]+)\] (?P<client>[^ ]+) (?P<requester>[^ ]+) [^ ]+ "
        rf"(?P<operation>[A-Z0-9]+\.[^ ]+) (?P<object>[^ ]+) (?:{_REQUEST}|-) "
        r"(?P<status>\d+|-) [^ ]+ (?P<bytes>\d+|-) ",
        rf"[^ ]+ [^ ]+ [^ ]+{_REFERER_AND_AGENT}",
    ),
    Layout(
        # What syslog puts first varies. An HTTP line has five timers and a status, and a TCP line three.
        "HAProxy log",
        rf"(?:[^ ]* ){{0,16}}?{_CLIENT_AND_PORT} \[(?P<time>\d\d/[^\]]+)\] (?P<frontend>[^ ]+) "
        r"(?P<backend>[^ /]+)/(?P<server>[^ ]+) "
        r"(?:(?:[-+\d]+/){4}[-+\d]+ (?P<status>-?\d+)|(?:[-+\d]+/){2}[-+\d]+) "
        r"\+?(?P<bytes>\d+) ",
        # Captured headers have no names. The first that holds an address is taken for the forwarded one.
        r'[^{"]*(?:\{(?:(?:[^|}]*\|)*?(?P<forwarded_for>(?:\d+\.\d+\.\d+\.\d|[\da-f]{4}:[\da-f]*:)[^|}]*))?)?'
        # A long line is cut short, so the request's last quote may be missing.
        rf'[^"]*(?:{_REQUEST}?)?',
        _WITHOUT_ORIGIN,
    ),
    Layout(
        # Istio adds fields after the flags and at the end, where it has the client's own address.
        "Envoy log",
        rf'\[{_ISO_TIME}\] {_REQUEST} (?P<status>\d+) (?P<flags>[^ ]+) (?:[^ "]+ |"[^"]*" ){{0,4}}?'
        r'(?P<received_bytes>\d+) (?P<bytes>\d+) [-\d]+ [-\d]+ "(?P<forwarded_for>[^"]*)"',
        rf' "(?P<agent>{_TEXT})" "[^"]*" "(?P<vhost>[^"]*)" "(?P<upstream>[^"]*)"'
        rf"(?: [^ ]+ [^ ]+ [^ ]+:\d+ {_CLIENT_AND_PORT}(?!\S))?",
    ),
)
