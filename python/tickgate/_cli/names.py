"""What logs call their columns. Each list has the likeliest name first, as `plain` spells it."""

import re


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


TIMES = (
    *("timestamp", "time", "ts", "datetime", "timeiso8601", "timelocal", "timestampms", "timems", "tsms"),
    *("timestampns", "timens", "unixtime", "epoch", "msec", "createdat", "eventtime", "starttime", "date"),
    *("t", "edgestarttimestamp", "startutc", "startlocal", "loggedat"),
)

#: The keys that are not addresses.
IDENTITIES = ("key", "clientid", "apikey", "user", "userid", "username")
#: Columns that are taken for the key before any that `ADDRESS` matches.
KEYS = (
    *("key", "client", "clientip", "ip", "ipaddress", "remoteaddr", "remoteip", "remotehost", "clientid"),
    *("apikey", "user", "userid", "username", "requestclientip", "clienthost"),
)
#: The client's address, however deep it is nested.
ADDRESS = re.compile(r"cip|.*(?:client|remote|source|src|peer)(?:ip|addr|address|ipaddr|ipaddress)")
#: The client's address, as a proxy has passed it on.
FORWARDED = re.compile(r"fwd|xff|.*(?:forwardedfor|realip|connectingip|trueclientip)")
#: Part of a name under which an address is likely to be a client's.
CLIENT = re.compile(r"client|remote|source|src|peer|caller|visitor|addr|ip$")
#: The client in some logs, and the site that was asked for in others.
HOSTS = ("host", "vhost")
#: A column that may hold an address, but not the client's.
SERVER = re.compile(r"^sip$|host|server|upstream|backend|target|dest|dst|local|origin|edge|service|version")

#: Other names for the columns of an access log, so that `--where path=/login` works with any format.
#: They are from W3C logs and the JSON of Caddy, Traefik, Cloudflare, Google, nginx and Envoy.
SYNONYMS = {
    "path": (
        *("csuristem", "requesturi", "requestpath", "clientrequestpath", "clientrequesturi"),
        *("httprequestrequesturl", "uri", "url"),
    ),
    "method": ("csmethod", "requestmethod", "clientrequestmethod", "httprequestrequestmethod"),
    "status": ("scstatus", "downstreamstatus", "edgeresponsestatus", "httprequeststatus", "responsecode"),
    "bytes": (
        *("scbytes", "downstreamcontentsize", "edgeresponsebytes", "httprequestresponsesize"),
        *("bodybytessent", "bytessent"),
    ),
    "agent": (
        *("csuseragent", "requestheadersuseragent", "requestuseragent", "clientrequestuseragent"),
        *("httprequestuseragent", "httpuseragent", "useragent"),
    ),
}
#: Synonyms that are too common to trust, each with a column that must stand beside it: Caddy's `size`.
SYNONYMS_BESIDE = {"bytes": ("size", "request.host")}
