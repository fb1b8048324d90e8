//! Where a request comes from.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::sync::Once;

use http::{Extensions, HeaderMap, HeaderName};
use log::Level;
use tickgate::Key;
use tickgate::bindings::guard::Guard;
use tickgate::http::ClientKeys;

use crate::report::report;

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

const HOW: &str = "(trusted_proxies). axum gives addresses only to an app that is served with \
    into_make_service_with_connect_info::<SocketAddr>(), and the layer reads them with its feature `axum` or `tonic`";

/// Makes default keys.
pub struct Clients {
    keys: ClientKeys,
    warning: Once,
}

impl Clients {
    pub fn new(keys: ClientKeys) -> Self {
        Self { keys, warning: Once::new() }
    }

    #[inline]
    pub fn key(&self, guard: &Guard, headers: &HeaderMap, extensions: &Extensions) -> Key {
        let peer = peer(extensions);
        let forwarded_for = if guard.may_be_proxy(peer) { forwarded_for(headers) } else { None };
        let (key, doubt) = guard.socket_client(peer, forwarded_for.as_deref());
        if let Some(doubt) = doubt {
            let how = if peer.is_none() { HOW } else { "(trusted_proxies)" };
            self.warning.call_once(|| report(Level::Warn, format_args!("{doubt} {how}.")));
        }
        key
    }

    /// The same key as text.
    pub fn text(&self, headers: &HeaderMap, extensions: &Extensions) -> String {
        let forwarded_for = forwarded_for(headers);
        match peer(extensions) {
            Some(peer) => self.keys.socket_key(peer, forwarded_for.as_deref()).to_string(),
            None => self.keys.key("", forwarded_for.as_deref()).to_string(),
        }
    }
}

#[inline]
fn peer(extensions: &Extensions) -> Option<SocketAddr> {
    #[cfg(feature = "axum")]
    if let Some(info) = extensions.get::<axum::extract::ConnectInfo<SocketAddr>>() {
        return Some(info.0);
    }
    #[cfg(feature = "tonic")]
    if let Some(info) = extensions.get::<tonic::transport::server::TcpConnectInfo>() {
        return info.remote_addr();
    }
    extensions.get().copied()
}

/// Every line counts, also one that is no text, or the client could choose which entry is trusted.
#[inline]
fn forwarded_for(headers: &HeaderMap) -> Option<Cow<'_, str>> {
    let lines = headers.get_all(&FORWARDED_FOR).into_iter();
    lines.map(|line| String::from_utf8_lossy(line.as_bytes())).reduce(|mut all, line| {
        all.to_mut().extend([",", &line]);
        all
    })
}
