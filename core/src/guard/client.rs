//! A request's default key, and whether many clients are likely to share it.

use core::net::IpAddr;

use super::Guard;
use crate::http::ClientKey;
use crate::http::address::parse;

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
        (self.client_keys.key(peer, forwarded_for), self.doubt(peer, forwarded_for))
    }

    fn doubt(&self, peer: &str, forwarded_for: Option<&str>) -> Option<&'static str> {
        if self.client_keys.forwarded(forwarded_for).is_some() {
            return None;
        }
        let Some(peer) = parse(peer) else {
            return Some(NO_ADDRESS);
        };
        let forwarded_for = forwarded_for.filter(|text| !text.is_empty() && is_private(peer))?;
        // A server such as uvicorn may have put the client in the peer's place already.
        forwarded_for.split(',').all(|entry| parse(entry) != Some(peer)).then_some(UNTRUSTED_PROXY)
    }
}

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
