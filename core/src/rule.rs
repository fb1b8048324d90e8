//! A rule: any one algorithm with its parameters, and the unit that it counts.

use crate::algorithm::{
    ExtendedWindow, FixedWindow, LeakyBucket, Linked, Schedule, Shape, SlidingCounter, SlidingLog,
    SlidingWindow, Steps, TokenBucket,
};
use crate::error::{Error, ErrorKind, const_try};
use crate::rate::Rate;
use crate::unit::Unit;

/// Ten slices keep a window within a tenth of its period of being exact, in 176 bytes a key.
const DEFAULT_SLICES: u64 = 10;

/// The name of an algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    // Snapshots store these numbers.
    /// See [`TokenBucket`].
    #[default]
    TokenBucket = 0,
    /// See [`LeakyBucket`].
    LeakyBucket = 1,
    /// See [`FixedWindow`] and [`ExtendedWindow`].
    FixedWindow = 2,
    /// See [`SlidingWindow`].
    SlidingWindow = 3,
    /// See [`SlidingLog`].
    SlidingLog = 4,
    /// See [`SlidingCounter`].
    SlidingCounter = 5,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: &[Self] = &[
        Self::TokenBucket,
        Self::LeakyBucket,
        Self::FixedWindow,
        Self::SlidingWindow,
        Self::SlidingLog,
        Self::SlidingCounter,
    ];

    /// The name in policy text, such as `token_bucket`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::TokenBucket => "token_bucket",
            Self::LeakyBucket => "leaky_bucket",
            Self::FixedWindow => "fixed_window",
            Self::SlidingWindow => "sliding_window",
            Self::SlidingLog => "sliding_log",
            Self::SlidingCounter => "sliding_counter",
        }
    }
}

/// A rule's options as text and snapshots spell them. Each belongs to one algorithm.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Options<'caps> {
    pub burst: Option<u64>,
    pub aligned: bool,
    /// The rate's period then says which: a day, a week, a month or a year.
    pub calendar: bool,
    /// Minutes ahead of UTC.
    pub offset: Option<i16>,
    pub starts: Option<u64>,
    pub lockout: Option<u64>,
    pub slices: Option<u64>,
    pub strict: bool,
    pub caps: &'caps [u64],
}

/// One limit of a [`Policy`](crate::Policy). Each algorithm's `rule` method makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule<'caps> {
    pub(crate) shape: Shape<'caps>,
    pub(crate) unit: Unit,
}

impl<'caps> Rule<'caps> {
    /// Counts `unit`, such as `"tokens"`, in place of requests.
    pub const fn with_unit(self, unit: &str) -> Result<Self, Error> {
        Ok(Self { unit: const_try!(Unit::new(unit.as_bytes())), ..self })
    }

    /// What the rule counts.
    pub fn unit(&self) -> &str {
        self.unit.as_str()
    }

    /// The rule's algorithm.
    #[inline]
    pub const fn algorithm(&self) -> Algorithm {
        match self.shape {
            Shape::TokenBucket(_) => Algorithm::TokenBucket,
            Shape::LeakyBucket(_) => Algorithm::LeakyBucket,
            Shape::FixedWindow(_) | Shape::ExtendedWindow(_) => Algorithm::FixedWindow,
            Shape::SlidingWindow(_) => Algorithm::SlidingWindow,
            Shape::SlidingLog(_) => Algorithm::SlidingLog,
            Shape::SlidingCounter(_) => Algorithm::SlidingCounter,
        }
    }

    /// The rule's limit and period.
    #[inline]
    pub fn rate(&self) -> Rate {
        match &self.shape {
            Shape::TokenBucket(meter) => meter.rate(),
            Shape::LeakyBucket(meter) => meter.rate(),
            Shape::FixedWindow(meter) => meter.rate(),
            Shape::SlidingWindow(meter) => meter.rate(),
            Shape::SlidingLog(meter) => meter.rate(),
            Shape::SlidingCounter(meter) => meter.rate(),
            Shape::ExtendedWindow(linked) => linked.window.rate(),
        }
    }

    pub(crate) const fn new(shape: Shape<'caps>) -> Self {
        Self { shape, unit: Unit::REQUESTS }
    }

    /// Whether the rule can deny later what it admits now.
    #[inline]
    pub(crate) const fn has_cap_cycle(&self) -> bool {
        matches!(&self.shape, Shape::SlidingWindow(window) if window.caps.len() > 1)
    }

    pub(crate) fn from_options(
        algorithm: Algorithm,
        rate: Rate,
        options: Options<'caps>,
        unit: Unit,
    ) -> Result<Self, Error> {
        let shape = match algorithm {
            Algorithm::TokenBucket => Shape::TokenBucket(match options.burst {
                Some(burst) => TokenBucket::with_burst(rate, burst)?,
                None => TokenBucket::new(rate)?,
            }),
            Algorithm::LeakyBucket => Shape::LeakyBucket(LeakyBucket::new(rate)?),
            Algorithm::FixedWindow => fixed_window(rate, &options)?,
            Algorithm::SlidingWindow => {
                let mut window = SlidingWindow::new(rate, options.slices.unwrap_or(DEFAULT_SLICES))?;
                window.strict = options.strict;
                Shape::SlidingWindow(match options.caps {
                    [] => window,
                    caps => window.with_caps(caps)?,
                })
            }
            Algorithm::SlidingLog => Shape::SlidingLog(SlidingLog::new(rate)?),
            Algorithm::SlidingCounter => Shape::SlidingCounter(SlidingCounter::new(rate)?),
        };
        Ok(Self { shape, unit })
    }

    pub(crate) fn options(&self) -> Options<'caps> {
        self.shape.options()
    }
}

impl<'caps> Shape<'caps> {
    /// Inlined, so that a gate links only its own algorithm's.
    #[inline(always)]
    pub(crate) fn options(self) -> Options<'caps> {
        let none = Options::default();
        match self {
            Shape::TokenBucket(bucket) => {
                Options { burst: Some(bucket.burst()).filter(|&burst| burst != bucket.rate().limit), ..none }
            }
            Shape::FixedWindow(window) => Options { aligned: window.aligned, ..none },
            Shape::SlidingWindow(window) => Options {
                slices: Some(u64::from(window.slices)),
                strict: window.strict,
                caps: window.caps,
                ..none
            },
            Shape::LeakyBucket(_) | Shape::SlidingLog(_) | Shape::SlidingCounter(_) => none,
            Shape::ExtendedWindow(Linked { window, .. }) => {
                let base = Options { lockout: Some(window.lockout).filter(|&lockout| lockout > 0), ..none };
                match window.schedule() {
                    Schedule::FromFirstCharge(_) => base,
                    Schedule::Aligned(_) => Options { aligned: true, ..base },
                    Schedule::Calendar(calendar) => Options {
                        calendar: true,
                        offset: Some(calendar.offset).filter(|&offset| offset != 0),
                        starts: Some(calendar.starts.into()).filter(|&day| day != 1),
                        ..base
                    },
                }
            }
        }
    }
}

/// A plain fixed window, unless its options need an extended one.
fn fixed_window(rate: Rate, options: &Options<'_>) -> Result<Shape<'static>, Error> {
    let mut window = if options.calendar {
        if options.aligned {
            return Err(Error::plain(ErrorKind::CalendarAligned));
        }
        ExtendedWindow::calendar(rate)?
    } else {
        let plain = if options.aligned { FixedWindow::aligned(rate) } else { FixedWindow::new(rate) }?;
        if let (None, None, None) = (options.offset, options.starts, options.lockout) {
            return Ok(Shape::FixedWindow(plain));
        }
        plain.extended()
    };
    if let Some(minutes) = options.offset {
        window = window.with_offset(minutes.into())?;
    }
    if let Some(day) = options.starts {
        window = window.with_start_day(day)?;
    }
    if let Some(lockout) = options.lockout {
        window = window.with_lockout_ns(lockout)?;
    }
    Ok(window.rule().shape)
}

impl TokenBucket {
    /// This algorithm as a rule of a policy.
    pub const fn rule(self) -> Rule<'static> {
        Rule::new(Shape::TokenBucket(self))
    }
}

impl LeakyBucket {
    /// This algorithm as a rule of a policy.
    pub const fn rule(self) -> Rule<'static> {
        Rule::new(Shape::LeakyBucket(self))
    }
}

impl FixedWindow {
    /// This algorithm as a rule of a policy.
    pub const fn rule(self) -> Rule<'static> {
        Rule::new(Shape::FixedWindow(self))
    }
}

impl ExtendedWindow {
    /// This algorithm as a rule of a policy.
    pub const fn rule(self) -> Rule<'static> {
        Rule::new(Shape::ExtendedWindow(Linked::new(self)))
    }
}

impl<'caps> SlidingWindow<'caps> {
    /// This algorithm as a rule of a policy.
    pub const fn rule(self) -> Rule<'caps> {
        Rule::new(Shape::SlidingWindow(self))
    }
}

impl SlidingLog {
    /// This algorithm as a rule of a policy.
    pub const fn rule(self) -> Rule<'static> {
        Rule::new(Shape::SlidingLog(self))
    }
}

impl SlidingCounter {
    /// This algorithm as a rule of a policy.
    pub const fn rule(self) -> Rule<'static> {
        Rule::new(Shape::SlidingCounter(self))
    }
}
