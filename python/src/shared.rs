//! The native half of `tickgate.redis`: calls into requests, and replies into answers.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tickgate::bindings::Amounts;
use tickgate::bindings::shared::{APPEND_SCRIPT, Answer, Call, FOLD_SCRIPT, Next, Session, SharedPolicy};

use crate::arguments::{self, Given, OwnedCost};
use crate::decision::Decision;
use crate::errors::{from_core, invalid};
use crate::policy::Policy;
use crate::timeline::{Now, Timeline};

/// What a limiter sends to Redis, and what it makes of the replies.
#[pyclass(frozen, module = "tickgate._native")]
pub struct RedisCodec {
    shared: SharedPolicy,
    policy: Py<Policy>,
    prefix: String,
    timeline: Timeline,
    /// With the id of the process that made it. No Python code runs while this is locked.
    session: Mutex<(u32, Session)>,
    born: Instant,
}

#[pymethods]
impl RedisCodec {
    #[classattr]
    const APPEND_SCRIPT: &str = APPEND_SCRIPT;
    #[classattr]
    const FOLD_SCRIPT: &str = FOLD_SCRIPT;

    #[new]
    fn new(policy: Py<Policy>, prefix: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self {
            shared: SharedPolicy::new(policy.get().0.clone()).map_err(|error| invalid(error.message()))?,
            policy,
            prefix: arguments::text("prefix", prefix)?,
            timeline: Timeline::new(None)?,
            session: Mutex::new(new_session(prefix.py())?),
            born: Instant::now(),
        })
    }

    /// The Redis key and the append script's argument. `argument` is what `verb` takes besides a cost.
    fn request(
        &self,
        verb: &str,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        argument: &Bound<'_, PyAny>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<(String, String)> {
        let (py, key, policy) = (argument.py(), arguments::key(key)?, self.policy.get());
        let to_adjust = || OwnedCost::new(cost)?.pass(|cost| Amounts::to_adjust(&policy.0, cost));
        let call = match verb {
            "check" => Call::reserve(policy.to_admit(cost)?, Duration::ZERO),
            "reserve" => Call::reserve(policy.to_admit(cost)?, arguments::duration("max_wait", argument)?),
            "peek" => Ok(Call::peek(policy.to_admit(cost)?)),
            "charge" => Ok(Call::charge(to_adjust()?)),
            "refund" => Ok(Call::refund(to_adjust()?, arguments::charged_at(argument)?)),
            "block" => {
                Call::block(arguments::block_duration(Some(argument).filter(|given| !given.is_none()))?)
            }
            "reset" => Ok(Call::reset()),
            _ => Ok(Call::look()),
        };
        let (call, reading) = (call.map_err(from_core)?, self.timeline.read(py, now_ns)?);
        if !matches!(verb, "peek" | "status") {
            self.timeline.commit(reading);
        }
        // A forked child that went on with its parent's lanes would see its refunds taken for repeats.
        if self.session().0 != std::process::id() {
            let own = new_session(py)?;
            *self.session() = own;
        }
        let calls = call.spell(now_ns.map(|_| reading.now));
        let request = self.session().1.request(&self.shared, calls.as_bytes());
        Ok((self.prefix.clone() + &self.shared.name(key, now_ns.is_some()), request))
    }

    /// The answer in a reply, what to do next, and the argument for that.
    ///
    /// The answer is a Decision, a snapshot with a timestamp, or True. Next is "done", "fold",
    /// "resend", "too late" or "refused", whose argument is the cause.
    fn read(&self, py: Python<'_>, reply: &[u8], waited: f64) -> PyResult<(Py<PyAny>, &'static str, String)> {
        let (mut decision, mut state) = (None, None);
        let keep = &mut |answer: Answer<'_>| match answer {
            Answer::Decided(decided) => decision = Some(*decided),
            Answer::State(snapshot, now) => state = Some((snapshot.to_vec(), now.as_nanos())),
            Answer::Done => {}
        };
        let next = self.session().1.read(&self.shared, reply, (waited * 1e3) as u64, keep);
        let (next, argument) = match next {
            Ok(Next::Done) => ("done", String::new()),
            Ok(Next::Fold(fold)) => ("fold", fold),
            Ok(Next::Resend(request)) => ("resend", request),
            Ok(Next::TooLate) => ("too late", String::new()),
            Err(error) => ("refused", error.message().into()),
        };
        let answer = match (decision, state) {
            (Some(core), _) => self.decision(py, core, false).into_py_any(py),
            (_, Some(state)) => state.into_py_any(py),
            _ => true.into_py_any(py),
        };
        Ok((answer?, next, argument))
    }

    /// False while a store that keeps timing out is being left alone.
    fn may_ask(&self) -> bool {
        self.session().1.may_ask(self.age_ms())
    }

    fn timed_out(&self) {
        self.session().1.timed_out(self.age_ms());
    }

    /// The degraded decision of a limiter that was told to allow, or to deny.
    fn without_store(
        &self,
        py: Python<'_>,
        cost: Given<'_, '_>,
        allow: bool,
        now_ns: Now<'_, '_>,
    ) -> PyResult<Decision> {
        let (cost, now) = (self.policy.get().to_admit(cost)?, self.timeline.read(py, now_ns)?.now);
        Ok(self.decision(py, self.shared.without_store(&cost, allow, now), true))
    }

    /// A fallback limiter's decision, marked as degraded.
    #[staticmethod]
    fn degrade(py: Python<'_>, decision: &Decision) -> Decision {
        Decision { core: decision.core, policy: decision.policy.clone_ref(py), degraded: true }
    }
}

impl RedisCodec {
    fn session(&self) -> MutexGuard<'_, (u32, Session)> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn age_ms(&self) -> u64 {
        self.born.elapsed().as_millis() as u64
    }

    fn decision(&self, py: Python<'_>, core: tickgate::Decision, degraded: bool) -> Decision {
        Decision { core, policy: self.policy.clone_ref(py), degraded }
    }
}

fn new_session(py: Python<'_>) -> PyResult<(u32, Session)> {
    let seed = py.import("secrets")?.call_method1("randbits", (64,))?.extract()?;
    Ok((std::process::id(), Session::new(seed)))
}
