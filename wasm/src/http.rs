//! Response headers and client keys.

use alloc::rc::Rc;
use alloc::vec::Vec;

use tickgate::http::{ClientKeys, HeaderStyle, Report, headers};
use tickgate::{Decision, Policy};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::decision;
use crate::exchange::{Failure, print, succeeds, with_text};
use crate::policy::RawPolicy;

/// The decisions on one request, gathered for its headers.
#[wasm_bindgen]
#[derive(Default)]
pub struct RawReports(Vec<(Rc<Policy>, Decision)>);

#[wasm_bindgen]
impl RawReports {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the decision in the numbers the `index`th, and the last.
    pub fn put(&mut self, index: usize, policy: &RawPolicy) -> bool {
        self.0.truncate(index);
        let has_room = self.0.try_reserve(1).is_ok();
        if has_room {
            self.0.push((policy.0.clone(), decision::take(policy.0.rules().len())));
        }
        has_room
    }

    /// Outputs lines: a header's name, its value, and so on. The input has a line for each name.
    pub fn headers(&self, style: u32, len: usize) -> bool {
        let style = match style {
            0 => HeaderStyle::Draft10,
            1 => HeaderStyle::XRateLimit,
            _ => HeaderStyle::RetryAfterOnly,
        };
        with_text(len, |names| {
            succeeds(|| {
                let mut reports = Vec::new();
                reports.try_reserve_exact(self.0.len()).map_err(|_| Failure)?;
                for ((policy, decision), name) in self.0.iter().zip(names.split('\n')) {
                    reports.push(Report::new(name, policy, decision)?);
                }
                headers(style, &reports)
                    .try_for_each(|header| print(&format_args!("{}\n{header}\n", header.name())))
            })
        })
    }
}

/// Outputs a client's key. The input is the peer's address, of `peer_len` bytes, then `X-Forwarded-For`.
#[wasm_bindgen]
pub fn client_key(len: usize, peer_len: usize, trusted_proxies: usize, ipv6_prefix: u32) -> bool {
    with_text(len, |text| {
        succeeds(|| {
            let (peer, forwarded_for) = text.split_at_checked(peer_len).unwrap_or_default();
            let keys = ClientKeys::new().trusted_proxies(trusted_proxies).ipv6_prefix(ipv6_prefix)?;
            print(&keys.key(peer, Some(forwarded_for)).as_str())
        })
    })
}
