//! The sliding window: a ledger with one entry for each slice charged.

use super::ledger::{self, Ledger};
use super::{Mark, Outlook, Shape, Steps};
use crate::bounds::MAX_AMOUNT;
use crate::error::{Error, ErrorKind, const_try};
use crate::rate::Rate;
use crate::time::NEVER;
use crate::wide::{div, div_ceil, div_rem, mul};

/// A key's state takes 16 bytes for each slice, so this keeps it to 16 kB. The window is then within a
/// thousandth of its period of being exact.
pub(crate) const MAX_SLICES: u64 = 1_000;

/// This allows a cap for each hour of a day. Every policy has room for them inline, so more would make
/// every policy larger.
pub(crate) const MAX_CAPS: usize = 24;

/// Cuts the period into aligned slices, and counts the latest of them.
///
/// It admits at most `limit` in any span of a period less one slice, or with
/// [`strict`](Self::strict) in any period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlidingWindow<'caps> {
    rate: Rate,
    pub(crate) slices: u16,
    pub(crate) strict: bool,
    pub(crate) caps: &'caps [u64],
}

impl SlidingWindow<'static> {
    /// A window of 1 to 1,000 slices.
    #[inline]
    pub const fn new(rate: Rate, slices: u64) -> Result<Self, Error> {
        const_try!(rate.check());
        if slices == 0 || slices > MAX_SLICES || slices > rate.period {
            return Err(Error::number(ErrorKind::Slices, slices));
        }
        Ok(Self { rate, slices: slices as u16, strict: false, caps: &[] })
    }
}

impl<'caps> SlidingWindow<'caps> {
    /// Counts one more slice back, so that no period ever holds more than the limit.
    #[inline]
    #[must_use]
    pub const fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// Holds each slice to a cap too. The 1 to 24 caps repeat, and their number divides the slices.
    #[inline]
    pub const fn with_caps(self, caps: &[u64]) -> Result<SlidingWindow<'_>, Error> {
        let count = caps.len();
        if count == 0 || count > MAX_CAPS || div_rem(self.slices as u64, count as u64).1 != 0 {
            return Err(Error::number(ErrorKind::CapCount, count as u64));
        }
        let mut unchecked = caps;
        while let [cap, rest @ ..] = unchecked {
            if *cap > MAX_AMOUNT {
                return Err(Error::number(ErrorKind::Cap, *cap));
            }
            unchecked = rest;
        }
        Ok(self.with_checked_caps(caps))
    }

    /// The words that a key's state takes: `2 * slices + 2`, and two more if strict.
    #[inline]
    pub const fn state_words(&self) -> usize {
        ledger::words(self.reach() as usize)
    }

    #[inline]
    pub(crate) const fn with_checked_caps(self, caps: &[u64]) -> SlidingWindow<'_> {
        SlidingWindow { rate: self.rate, slices: self.slices, strict: self.strict, caps }
    }

    /// Writes the count of each slice that counts at `time`, oldest first, and returns how many.
    pub(crate) fn slice_counts(&self, state: &[u64], time: u64, out: &mut [u64]) -> Result<usize, Error> {
        let reach = self.reach() as usize;
        let counts = out.get_mut(..reach).ok_or(Error::needed(ErrorKind::Storage, reach))?;
        counts.fill(0);
        let next = self.slice_of(time) + 1;
        for (expiry, count) in Ledger::open(state).entries() {
            let position = expiry.checked_sub(next).and_then(|ahead| usize::try_from(ahead).ok());
            if let Some(slot) = position.and_then(|position| counts.get_mut(position)) {
                *slot = count;
            }
        }
        Ok(reach)
    }

    /// For how many slices a charge counts, its own included.
    #[inline]
    pub(crate) const fn reach(&self) -> u64 {
        self.slices as u64 + self.strict as u64
    }

    /// The first time in the slice after that of `time`.
    #[cfg(feature = "alloc")]
    pub(crate) fn next_slice_at(&self, time: u64) -> u64 {
        self.start_of(self.slice_of(time) + 1)
    }

    #[inline]
    fn slice_of(&self, time: u64) -> u64 {
        div(mul(time, u64::from(self.slices)), self.rate.period)
    }

    #[inline]
    fn start_of(&self, slice: u64) -> u64 {
        div_ceil(mul(slice, self.rate.period), u64::from(self.slices))
    }

    /// What its cap leaves of `slice`, the newest charged or a later one. `None` if it is over.
    fn cap_room(&self, ledger: &Ledger<&[u64]>, slice: u64) -> Option<u64> {
        if self.caps.is_empty() {
            return Some(u64::MAX);
        }
        let cap = self.caps.get(div_rem(slice, self.caps.len() as u64).1 as usize)?;
        let newest = ledger.newest().filter(|&(expiry, _)| expiry == slice + self.reach());
        cap.checked_sub(newest.map_or(0, |(_, count)| count))
    }

    /// The largest cost admitted at `time`; `None` if not even 0 is.
    fn room(&self, state: &[u64], time: u64) -> Option<u64> {
        let (ledger, slice) = (Ledger::open(state), self.slice_of(time));
        let room = self.rate.limit.checked_sub(ledger.live_sum(slice))?;
        Some(room.min(self.cap_room(&ledger, slice)?))
    }
}

impl Steps for SlidingWindow<'_> {
    #[inline]
    fn rate(&self) -> Rate {
        self.rate
    }

    #[inline]
    fn words(&self) -> usize {
        self.state_words()
    }

    #[inline]
    fn shape(&self) -> Shape<'_> {
        Shape::SlidingWindow(*self)
    }

    /// A charge counts longest if it is made as its slice starts.
    fn horizon(&self) -> u64 {
        self.start_of(self.reach())
    }

    fn earliest(&self, state: &[u64], time: u64, cost: u64) -> u64 {
        let Some(room) = self.rate.limit.checked_sub(cost) else {
            return NEVER;
        };
        let (ledger, current) = (Ledger::open(state), self.slice_of(time));
        let first = ledger.expiry_leaving(room, current).unwrap_or(current);
        // Slices after the first are empty, so one more turn of the caps finds a fit if any will.
        (first..first + 1 + self.caps.len() as u64)
            .find(|&slice| self.cap_room(&ledger, slice).is_some_and(|room| cost <= room))
            .map_or(NEVER, |slice| if slice == current { time } else { self.start_of(slice) })
    }

    fn admits(&self, state: &[u64], time: u64, cost: u64) -> bool {
        self.room(state, time).is_some_and(|room| cost <= room)
    }

    fn remaining(&self, state: &[u64], time: u64) -> u64 {
        self.room(state, time).unwrap_or(0)
    }

    fn used(&self, state: &[u64], time: u64) -> u64 {
        Ledger::open(state).live_sum(self.slice_of(time))
    }

    fn idle_at(&self, state: &[u64]) -> u64 {
        Ledger::open(state).newest().map_or(0, |(expiry, _)| self.start_of(expiry))
    }

    fn add(&self, state: &mut [u64], time: u64, cost: u64) {
        let slice = self.slice_of(time);
        Ledger::open(state).add(slice, slice + self.reach(), cost);
    }

    fn refund(&self, state: &mut [u64], time: u64, cost: u64, charged_at: u64) {
        let expiry = self.slice_of(charged_at) + self.reach();
        Ledger::open(state).refund(self.slice_of(time), expiry, cost);
    }

    fn export(&self, state: &[u64], emit: &mut dyn FnMut(Mark)) {
        for (expiry, amount) in Ledger::open(state).entries() {
            emit(Mark { until: self.start_of(expiry), amount });
        }
    }

    fn import(&self, state: &mut [u64], time: u64, mark: Mark) {
        let expiry = self.slice_of(mark.until.saturating_sub(1)) + 1;
        Ledger::open(state).add(0, expiry.min(self.slice_of(time) + self.reach()), mark.amount);
    }

    /// The hint is the slices until the oldest charge expires, or 1 if a cap is in the way.
    #[inline]
    fn remaining_with_hint(&self, state: &[u64], time: u64) -> (u64, u32) {
        let (ledger, slice) = (Ledger::open(state), self.slice_of(time));
        let (used, expiry) = ledger.live_sum_and_expiry(slice);
        let (room, cap_room) =
            (self.rate.limit.saturating_sub(used), self.cap_room(&ledger, slice).unwrap_or(0));
        let slices = if cap_room < room && used > 0 { 1 } else { expiry - slice };
        (room.min(cap_room), slices.min(u32::MAX.into()) as u32)
    }

    fn more_after(&self, Outlook { time, hint, .. }: Outlook) -> u64 {
        self.start_of(self.slice_of(time).saturating_add(hint.into())).saturating_sub(time)
    }
}
