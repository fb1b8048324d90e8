//! Finds how much work a service can have in flight before more only adds delay.
//!
//! By Little's law, throughput when full times latency with no load is the knee: the least concurrency that
//! keeps the service busy. Under overload the limit is held a little above it.

use super::Outcome;
use crate::wide::{div, mul};

/// A rate is replies per 2^48 ns.
const RATE_BITS: u32 = 48;
/// The greatest divisor that [`div`] takes.
const MOST: u64 = u64::MAX >> 1;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    /// Not overloaded. The limit is far above the traffic.
    Open,
    /// Overloaded. The limit goes under the knee, to measure latency with no load.
    Probe,
    /// Overloaded. The limit is a little above the knee.
    Hold,
}

#[derive(Clone, Debug)]
struct Window {
    start: u64,
    area: u64,
    total: u64,
    squares: u128,
    count: u64,
    ok: u64,
    refused: u64,
}

impl Window {
    const fn at(start: u64) -> Self {
        Self { start, area: 0, total: 0, squares: 0, count: 0, ok: 0, refused: 0 }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Estimator {
    min: u32,
    max: u32,
    limit: u32,
    mode: Mode,
    alarm: bool,
    windows: u8,
    holds_left: u8,
    base: u64,
    rate: u64,
    need: u64,
    last: Option<u64>,
    window: Window,
}

fn scale(value: u64, times: u64, over: u64) -> u64 {
    div(mul(value, times), over.min(MOST)).min(MOST >> 4)
}

impl Estimator {
    pub const fn new(min: u32, max: u32) -> Self {
        let limit = if min > 32 {
            min
        } else if max < 32 {
            max
        } else {
            32
        };
        let (mode, window) = (Mode::Open, Window::at(0));
        Self {
            min,
            max,
            limit,
            mode,
            alarm: false,
            windows: 0,
            holds_left: 0,
            base: 0,
            rate: 0,
            need: 0,
            last: None,
            window,
        }
    }

    pub fn limit(&self) -> u32 {
        self.limit
    }

    pub fn started(&mut self, now: u64, in_flight: u32) {
        match self.last.replace(now) {
            None => self.window = Window::at(now),
            Some(last) => {
                let elapsed = now.saturating_sub(last.max(self.window.start));
                self.window.area = self.window.area.saturating_add(elapsed.saturating_mul(in_flight.into()));
            }
        }
    }

    pub fn found_full(&mut self, now: u64) {
        if self.mode == Mode::Open && !self.alarm {
            self.alarm = true;
            self.window = Window::at(now + self.base);
        }
        self.window.refused += u64::from(now >= self.window.start);
    }

    pub fn finished(&mut self, now: u64, since: u64, in_flight: u32, outcome: Outcome) {
        self.started(now, in_flight);
        if in_flight > self.limit {
            self.window = Window::at(now + self.base);
        }
        let window = &mut self.window;
        if now <= window.start || matches!(outcome, Outcome::Ignored) {
            return;
        }
        let latency = now.saturating_sub(since).max(1);
        window.count += 1;
        window.ok += u64::from(matches!(outcome, Outcome::Ok));
        window.total = window.total.saturating_add(latency).min(MOST);
        window.squares = window.squares.saturating_add(mul(latency, latency));

        let (count, span, tail) = (window.count, now - window.start, div(window.squares, window.total));
        let flooded = self.alarm && 4 * window.refused > count;
        let starved = self.mode == Mode::Probe && u128::from(2 * count) << RATE_BITS < mul(self.rate, span);
        let noise = scale(tail, 256 * count, window.total).saturating_sub(256);
        let need = (noise * 3 / 2).min(4096);
        if flooded || starved {
            if count < (self.need / 8).max(32)
                || span < if self.base == 0 { tail } else { tail.min(self.base) }
            {
                return;
            }
        } else if count < self.need.max(64) || 2 * count < need || span / 2 < tail {
            return;
        } else if !self.alarm {
            self.need = (3 * self.need + need) / 4;
        }
        let old = self.limit;
        self.decide(span, noise);
        self.alarm = false;
        let settle = self.window.refused > 0 && 8 * self.limit.abs_diff(old) > old;
        self.window = Window::at(now + if settle { self.base } else { 0 });
    }

    fn decide(&mut self, span: u64, noise: u64) {
        let Window { area, count, ok, refused, .. } = self.window;
        let (latency, rate) = (scale(area, 1, ok.max(1)), scale(ok, 1 << RATE_BITS, span));
        let (limit, busy) = (u64::from(self.limit), scale(area, 16, span));
        let failing = 2 * ok < count;
        let full = failing || refused > 0 && busy >= 11 * limit || 4 * refused > count;
        self.windows = self.windows.saturating_add(1);
        if self.base == 0 || self.windows <= 4 && noise > 256 {
            self.base = latency;
        }
        if self.mode == Mode::Probe {
            if full && self.limit > self.min && 32 * rate >= 29 * self.rate {
                (self.base, self.rate) = (latency, rate.max(self.rate));
                self.set(limit * 11 / 16);
            } else {
                let near = 4 * latency.abs_diff(self.base) < self.base;
                self.base = if near { (self.base + latency) / 2 } else { latency };
                self.holds_left = 16;
                self.hold();
            }
        } else if !full {
            self.base -= self.base.saturating_sub(latency) / 8;
            let wanted = 4 * scale(rate, self.base, 1 << RATE_BITS) + 16;
            let wanted = if refused > 0 { wanted.max(limit + limit / 4) } else { wanted };
            self.mode = Mode::Open;
            self.set(wanted.max(limit - limit / 64).min(2 * limit));
        } else if self.mode == Mode::Open {
            if 2 * latency < 3 * self.base && !failing {
                self.set(2 * limit);
            } else {
                self.probe(rate, latency, busy / 16);
            }
        } else {
            self.holds_left = self.holds_left.saturating_sub(1);
            if self.holds_left == 0 {
                self.probe((rate + self.rate) / 2, latency, busy / 16);
            } else if 3 * rate < 2 * self.rate || 3 * latency < 2 * self.base {
                self.probe(rate, latency, busy / 16);
            } else {
                self.rate = if 8 * rate > 9 * self.rate { rate } else { (3 * self.rate + rate) / 4 };
                self.hold();
            }
        }
    }

    fn probe(&mut self, rate: u64, latency: u64, busy: u64) {
        (self.mode, self.rate, self.base) = (Mode::Probe, rate, self.base.min(latency));
        self.set(((self.knee() * 13 / 16 + 128) >> 8).max(busy / 4));
    }

    fn hold(&mut self) {
        let knee = self.knee();
        let root = (0..16).rev().fold(0, |root, bit| {
            let next = root | 1 << bit;
            if next * next <= knee { next } else { root }
        });
        self.mode = Mode::Hold;
        self.set(((knee * 5 / 4 + 32 * root + 128) >> 8).max(2));
    }

    /// In 256ths of a slot.
    fn knee(&self) -> u64 {
        scale(self.rate, self.base, 1 << (RATE_BITS - 8)).min(u32::MAX.into())
    }

    fn set(&mut self, limit: u64) {
        self.limit = limit.max(self.min.into()).min(self.max.into()) as u32;
    }
}
