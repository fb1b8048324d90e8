//! A request's default key, and whether many clients are likely to share it.

use core::net::{IpAddr, SocketAddr};

use super::Guard;
use crate::Key;
use crate::http::ClientKey;
use crate::http::address::{parse, unwrapped};

const NO_ADDRESS: &str = "requests come with no client address, so all of them share one key. \
    Give the middleware a key, or tell it how many proxies to trust";

const UNTRUSTED_PROXY: &str = "requests come from a private address with an X-Forwarded-For that is not \
    used, so all clients of that proxy share one key. Tell the middleware how many proxies to trust";

impl Guard {
    /// The key of a request from `peer`, and a warning to give once if the key is used.
    pub fn client<'a>(
        &self,
        peer: &'a str,
        forwarded_for: Option<&str>,
    ) -> (ClientKey<'a>, Option<&'static str>) {
        if let Some(address) = self.client_keys.forwarded(forwarded_for) {
            return (self.client_keys.spell(address), None);
        }
        let address = parse(peer);
        (self.client_keys.spell_or(address, peer), doubt(address, forwarded_for))
    }

    /// Whether `X-Forwarded-For` can matter to a request from `peer`.
    #[inline]
    pub fn may_be_proxy(&self, peer: Option<SocketAddr>) -> bool {
        self.client_keys.trusted_proxies > 0 || peer.is_some_and(|peer| is_private(unwrapped(peer.ip())))
    }

    /// Like [`client`](Self::client), for a peer that need not be parsed, with no text made for IPv4.
    #[inline]
    pub fn socket_client(
        &self,
        peer: Option<SocketAddr>,
        forwarded_for: Option<&str>,
    ) -> (Key, Option<&'static str>) {
        match (peer, forwarded_for) {
            (Some(SocketAddr::V4(peer)), None) => ((*peer.ip()).into(), None),
            _ => self.any_client(peer, forwarded_for),
        }
    }

    fn any_client(
        &self,
        peer: Option<SocketAddr>,
        forwarded_for: Option<&str>,
    ) -> (Key, Option<&'static str>) {
        let Some(peer) = peer else {
            let (key, doubt) = self.client("", forwarded_for);
            return (Key::from(&key), doubt);
        };
        let (forwarded, peer) = (self.client_keys.forwarded(forwarded_for), unwrapped(peer.ip()));
        let key = match forwarded.unwrap_or(peer) {
            IpAddr::V4(address) => address.into(),
            address => Key::from(&self.client_keys.spell(address)),
        };
        (key, if forwarded.is_some() { None } else { doubt(Some(peer), forwarded_for) })
    }
}

/// The warning for a request whose client no trusted proxy has named.
fn doubt(peer: Option<IpAddr>, forwarded_for: Option<&str>) -> Option<&'static str> {
    let Some(peer) = peer else {
        return Some(NO_ADDRESS);
    };
    let forwarded_for = forwarded_for.filter(|text| !text.is_empty() && is_private(peer))?;
    // A server such as uvicorn may have put the client in the peer's place already.
    forwarded_for.split(',').all(|entry| parse(entry) != Some(peer)).then_some(UNTRUSTED_PROXY)
}

#[inline]
fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            // Clouds put load balancers in 100.64.0.0/10 too.
            let is_shared = matches!(address.octets(), [100, 64..128, ..]);
            address.is_private() || address.is_loopback() || address.is_link_local() || is_shared
        }
        IpAddr::V6(address) => {
            address.is_loopback() || address.is_unique_local() || address.is_unicast_link_local()
        }
    }
}
