//! What the script for scoped keys does with values that are whole, in virtual time.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::collections::HashMap;

use tickgate::bindings::store::Command;

const HEADER: &str = "tickgate/2\n";

#[derive(Clone, Default, Debug, PartialEq)]
pub struct Value {
    pub log: String,
    pub expires_at_ms: u64,
}

#[derive(Default)]
pub struct Redis {
    pub values: HashMap<String, Value>,
    pub commands: usize,
    /// In arguments and replies.
    pub bytes: usize,
    pub expiries: usize,
    pub folds: usize,
}

impl Redis {
    pub fn run(&mut self, Command { names, argument, .. }: &Command, now: u64) -> String {
        let (seconds, micros) = (now / 1_000_000_000, now / 1_000 % 1_000_000);
        let stamp = format!("{seconds},{micros},{seconds}\n");
        let fields: Vec<_> = argument.split_terminator('\t').collect();
        assert_eq!(fields.len(), 3 * names.len(), "{argument:?}");
        let serve = |(name, request): (&String, &[&str])| self.serve(name, request, &stamp, now / 1_000_000);
        let parts: Vec<_> = names.iter().zip(fields.chunks(3)).map(serve).collect();
        let reply = stamp + &parts.join("\t");
        (self.commands, self.bytes) = (self.commands + 1, self.bytes + argument.len() + reply.len());
        reply
    }

    fn serve(&mut self, name: &str, request: &[&str], stamp: &str, now_ms: u64) -> String {
        let ((place, calm, seal), (keep, extra, fold)) = (numbers(request[0]), numbers(request[2]));
        let line = if request[1].is_empty() { String::new() } else { [request[1], stamp].concat() };
        let value = self.values.remove(name);
        self.expiries += usize::from(value.as_ref().is_some_and(|value| value.expires_at_ms < now_ms));
        let value = value.filter(|value| value.expires_at_ms >= now_ms);
        let is_new = value.is_none();
        let mut value = value.unwrap_or(Value { log: HEADER.into(), expires_at_ms: 0 });
        let tail = value.log.get(place as usize..).filter(|_| !seal.is_empty());
        let (sign, unseen, calm, fold) = match tail.and_then(|tail| tail.strip_prefix(seal)) {
            Some(unseen) => ("+", unseen.to_owned(), calm, fold),
            None => ("=", value.log.clone(), 0, ""),
        };
        if is_new && line.is_empty() {
            return [sign, &unseen].concat();
        }
        self.folds += usize::from(!fold.is_empty());
        value.log = if fold.is_empty() { value.log + &line } else { [fold, &unseen, &line].concat() };
        let mut ttl = String::new();
        if keep > 0 && now_ms / 1_000 >= calm {
            let folds_all = !fold.is_empty() && unseen.is_empty();
            let left = if folds_all { 0 } else { value.expires_at_ms.saturating_sub(now_ms) };
            let ttl_ms = (left.max(keep) + extra).min(10_000_000_000_000);
            (value.expires_at_ms, ttl) = (now_ms + ttl_ms, ttl_ms.to_string());
        }
        self.values.insert(name.into(), value);
        [&ttl, sign, &unseen].concat()
    }
}

/// Two numbers with a space between them, and what follows.
fn numbers(text: &str) -> (u64, u64, &str) {
    let (first, rest) = text.split_once(' ').unwrap();
    let (second, rest) = rest.split_at(rest.find(|each: char| !each.is_ascii_digit()).unwrap_or(rest.len()));
    (first.parse().unwrap(), second.parse().unwrap(), rest)
}
