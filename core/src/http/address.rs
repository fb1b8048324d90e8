//! A client's address as a key, in one spelling.

use core::fmt::{self, Write};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::error::{Error, ErrorKind};
use crate::key::Key;

/// The well-known prefix of RFC 6052. The last 32 bits of an address under it are an IPv4 address.
const NAT64: Ipv6Addr = Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0);

/// How to make a key from the address of a request.
///
/// ```
/// use tickgate::http::ClientKeys;
///
/// let keys = ClientKeys::new();
/// assert_eq!(keys.key("[::ffff:102:304]:443", None).as_str(), "1.2.3.4");
/// assert_eq!(keys.key("2001:db8:0:1ff::1", None).as_str(), "2001:db8:0:100::/56");
///
/// let behind_one = keys.trusted_proxies(1);
/// assert_eq!(behind_one.key("10.0.0.1", Some("6.6.6.6, 1.2.3.4")).as_str(), "1.2.3.4");
/// assert_eq!(keys.socket_key(([1, 2, 3, 4], 443).into(), None).as_str(), "1.2.3.4");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ClientKeys {
    pub(crate) trusted_proxies: usize,
    ipv6_prefix: u32,
}

impl Default for ClientKeys {
    fn default() -> Self {
        Self::new()
    }
}

impl ClientKeys {
    /// Trusts no proxy, and groups IPv6 by /56, which is what one subscriber usually gets.
    pub const fn new() -> Self {
        Self { trusted_proxies: 0, ipv6_prefix: 56 }
    }

    /// Takes the client from `X-Forwarded-For`, `count` entries from the right: one for each proxy
    /// of yours that appends to it. Anything further left is the client's own word.
    pub const fn trusted_proxies(self, count: usize) -> Self {
        Self { trusted_proxies: count, ..self }
    }

    /// Groups IPv6 addresses by their first `bits`, at most 128.
    pub const fn ipv6_prefix(self, bits: u32) -> Result<Self, Error> {
        if bits > Ipv6Addr::BITS {
            return Err(Error::number(ErrorKind::Ipv6Prefix, bits as u64));
        }
        Ok(Self { ipv6_prefix: bits, ..self })
    }

    /// The key for a request from `peer`. `forwarded_for` is every `X-Forwarded-For` line, in
    /// order, joined by commas.
    ///
    /// If the trusted entry is missing or is no address, the key is the peer's. A peer that is no
    /// address, such as a Unix socket, is its own key.
    pub fn key<'a>(&self, peer: &'a str, forwarded_for: Option<&str>) -> ClientKey<'a> {
        self.spell_or(self.forwarded(forwarded_for).or_else(|| parse(peer)), peer)
    }

    /// Like [`key`](Self::key), for the address that a listener gives.
    pub fn socket_key(&self, peer: SocketAddr, forwarded_for: Option<&str>) -> ClientKey<'static> {
        self.spell(self.forwarded(forwarded_for).unwrap_or_else(|| unwrapped(peer.ip())))
    }

    pub(crate) fn spell_or<'a>(&self, address: Option<IpAddr>, peer: &'a str) -> ClientKey<'a> {
        address.map_or(ClientKey(Text::Other(peer)), |address| self.spell(address))
    }

    pub(crate) fn spell(&self, address: IpAddr) -> ClientKey<'static> {
        let mut text = heapless::String::new();
        // Cannot fail: the longest address and prefix have 43 characters.
        let _ = match address {
            IpAddr::V4(address) => write_dotted(&mut text, address),
            IpAddr::V6(address) => {
                let mask = !u128::MAX.checked_shr(self.ipv6_prefix).unwrap_or(0);
                write!(text, "{}/{}", Ipv6Addr::from_bits(address.to_bits() & mask), self.ipv6_prefix)
            }
        };
        ClientKey(Text::Address(text))
    }

    /// The address that the outermost trusted proxy saw.
    #[inline]
    pub(crate) fn forwarded(&self, forwarded_for: Option<&str>) -> Option<IpAddr> {
        parse(forwarded_for?.rsplit(',').nth(self.trusted_proxies.checked_sub(1)?)?)
    }
}

/// `write!` would take longer than the decision.
fn write_dotted(out: &mut impl Write, address: Ipv4Addr) -> fmt::Result {
    for (index, octet) in address.octets().into_iter().enumerate() {
        let all = [b'.', b'0' + octet / 100, b'0' + octet / 10 % 10, b'0' + octet % 10];
        for (byte, is_written) in all.into_iter().zip([index > 0, octet >= 100, octet >= 10, true]) {
            if is_written {
                out.write_char(byte.into())?;
            }
        }
    }
    Ok(())
}

/// An address, less any port, brackets and zone. An IPv4 address that IPv6 carries is unwrapped.
pub(crate) fn parse(text: &str) -> Option<IpAddr> {
    let text = text.trim_ascii();
    // Most are IPv4, which a socket that also takes IPv6 gives with this prefix.
    if let Ok(address) = text.strip_prefix("::ffff:").unwrap_or(text).parse() {
        return Some(IpAddr::V4(address));
    }
    let host = match (text.strip_prefix('['), text.split_once(':')) {
        (Some(bracketed), _) => bracketed.split_once(']')?.0,
        (None, Some((host, port))) if !port.contains(':') => host,
        (None, _) => text,
    };
    host.split('%').next()?.parse().ok().map(unwrapped)
}

#[inline]
pub(crate) fn unwrapped(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        // A prefix would put every IPv4 client behind the translator under one key.
        IpAddr::V6(address) if address.to_bits() >> 32 == NAT64.to_bits() >> 32 => {
            Ipv4Addr::from_bits(address.to_bits() as u32).into()
        }
        address => address,
    }
}

/// A client's address in its one spelling. A reference to it converts to a [`Key`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientKey<'a>(Text<'a>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Text<'a> {
    Address(heapless::String<43>),
    Other(&'a str),
}

impl ClientKey<'_> {
    /// The key as text.
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Text::Address(text) => text,
            Text::Other(text) => text,
        }
    }
}

impl fmt::Display for ClientKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl From<&ClientKey<'_>> for Key {
    fn from(client: &ClientKey<'_>) -> Self {
        client.as_str().into()
    }
}
