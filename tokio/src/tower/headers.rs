//! Puts a layer's headers on a response, beside those of other layers.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use http::{HeaderMap, HeaderName, HeaderValue};
use tickgate::bindings::guard::{HEADER_NAMES, Headers, gather, merge};
use tickgate::bindings::lock;
use tickgate::http::Header;

/// [`HEADER_NAMES`], as HTTP/2 spells them.
static NAMES: [HeaderName; HEADER_NAMES.len()] = [
    HeaderName::from_static("ratelimit-policy"),
    HeaderName::from_static("ratelimit"),
    HeaderName::from_static("x-ratelimit-limit"),
    HeaderName::from_static("x-ratelimit-remaining"),
    HeaderName::from_static("x-ratelimit-reset"),
    HeaderName::from_static("retry-after"),
];

const POLICIES: usize = 0;
const LIMITS: usize = 1;

/// One layer's headers. Those of the default style need no list, and the future that holds them stays small.
#[derive(Debug, Default)]
pub struct OwnHeaders {
    policies: Option<&'static HeaderValue>,
    limits: Option<HeaderValue>,
    /// Each with its place in [`NAMES`].
    others: Vec<(usize, HeaderValue)>,
}

impl OwnHeaders {
    pub fn new(headers: Headers) -> Self {
        let lines =
            headers.into_iter().filter_map(|(name, text)| Some((place(name)?, text.try_into().ok()?)));
        Self { others: lines.collect(), ..Self::default() }
    }

    /// Adds a header of a lone limit. Its `RateLimit-Policy` never changes, and so is `known` after the first
    /// time.
    #[inline(always)]
    pub fn add(&mut self, header: &Header<'_>, known: &OnceLock<&'static HeaderValue>) {
        match place(header.name()) {
            Some(POLICIES) => self.policies = Some(known.get_or_init(|| lasting(header.to_string()))),
            Some(LIMITS) => self.limits = Some(value(header)),
            place => self.others.extend(place.map(|place| (place, value(header)))),
        }
    }

    /// Leaves it empty.
    #[inline]
    pub fn move_to(&mut self, response: &mut HeaderMap) {
        if self.limits.is_none() && self.others.is_empty() {
            return;
        }
        if response.keys().any(is_ours) {
            return self.merge_into(response);
        }
        self.drain(|place, value| _ = response.append(&NAMES[place], value));
    }

    #[inline(always)]
    fn drain(&mut self, mut put: impl FnMut(usize, HeaderValue)) {
        if let (Some(policies), Some(limits)) = (self.policies, self.limits.take()) {
            put(POLICIES, policies.clone());
            put(LIMITS, limits);
        }
        self.others.drain(..).for_each(|(place, value)| put(place, value));
    }

    /// Puts in the place of an inner layer's headers those that tell of both.
    #[cold]
    fn merge_into(&mut self, response: &mut HeaderMap) {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let present = gather(
            response.iter().filter(|(name, _)| is_ours(name)).map(|(name, value)| (name, text(value))),
        );
        let mut own = Headers::new();
        self.drain(|place, value| own.push((HEADER_NAMES[place], text(&value))));
        NAMES.iter().for_each(|name| drop(response.remove(name)));
        Self::new(merge(&present, &own, true))
            .drain(|place, value| _ = response.append(&NAMES[place], value));
    }
}

#[inline]
fn is_ours(name: &HeaderName) -> bool {
    matches!(name.as_str().as_bytes(), [b'r' | b'x', ..]) && NAMES.contains(name)
}

#[inline]
fn place(name: &str) -> Option<usize> {
    HEADER_NAMES.iter().position(|&known| known == name)
}

#[inline]
fn value(header: &Header<'_>) -> HeaderValue {
    // A value that is written where it will stay would need a second allocation, for its spare room.
    thread_local!(static TEXT: RefCell<String> = const { RefCell::new(String::new()) });
    TEXT.with_borrow_mut(|text| {
        text.clear();
        _ = header.write_value(text);
        HeaderValue::from_str(text).expect("the core writes printable ASCII")
    })
}

/// A value that is never freed, made once for each text. Its clones need no count, which all cores would
/// fight over.
fn lasting(text: String) -> &'static HeaderValue {
    static KEPT: Mutex<BTreeMap<String, &'static HeaderValue>> = Mutex::new(BTreeMap::new());
    let keep = |text: &String| &*Box::leak(HeaderValue::from_static(text.clone().leak()).into());
    lock(&KEPT).entry(text).or_insert_with_key(keep)
}
