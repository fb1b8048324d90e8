//! The core's store client, for `tickgate.redis` and `tickgate.sqlite`.

use std::sync::{Arc, Mutex};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use tickgate::Clock;
use tickgate::bindings::store::{self, Answer, Client, Fault, OnFailure, Reply, Scope, Settings, Store};

use crate::arguments::{self, Given};
use crate::decision::Decision;
use crate::errors::{invalid, wrong_value};
use crate::lock;
use crate::operation::Operation;
use crate::policy::Policy;
use crate::time_source::{Now, TimeSource};

/// A caller, the kind of its answer, the answer, and any failure: its message, the place of the
/// command that caused it, and whether the key's value is at fault.
type Spelt = (Py<PyAny>, &'static str, Py<PyAny>, Option<(String, Option<usize>, bool)>);

/// What Python gave with a call, and the policy that its decision is to have. Nobody waits for the
/// refund in a lease's renewal.
type Caller = Option<(Py<PyAny>, Py<Policy>)>;

/// A policy that a store can hold.
#[pyclass(frozen, module = "tickgate._native")]
pub struct SharedPolicy {
    policy: Py<Policy>,
    core: Arc<store::SharedPolicy>,
}

#[pymethods]
impl SharedPolicy {
    #[new]
    fn new(policy: Py<Policy>) -> PyResult<Self> {
        let core = store::SharedPolicy::new((*policy.get().0).clone());
        Ok(Self { core: core.map_err(|error| invalid(error.message()))?.into(), policy })
    }
}

/// The text of the policy under which a store holds leases. `name` is that of the limit.
#[pyfunction]
pub fn lease_policy(name: &str, limit: &Bound<'_, PyAny>, lease: &Bound<'_, PyAny>) -> PyResult<String> {
    let policy =
        store::lease_policy(arguments::count(name, limit)? as u64, arguments::duration("lease", lease)?);
    policy.map(|policy| policy.to_string()).map_err(|error| invalid(error.message()))
}

/// The reply to a line and, if the key has changed, its log and the Unix milliseconds at which it expires.
#[pyfunction]
pub fn serve(stored: Option<&str>, line: &str, stamp: u64) -> (String, Option<(String, u64)>) {
    let (reply, record) = store::serve(stored, line, stamp);
    (reply, record.map(|record| (record.log, record.expires_at_ms)))
}

/// Each event returns the calls that it has ended.
#[pyclass(frozen, module = "tickgate._native")]
pub struct StoreClient {
    client: Mutex<Client<Caller>>,
    time_source: TimeSource,
}

#[pymethods]
impl StoreClient {
    /// It needs a `restart` before its first call.
    #[new]
    fn new(
        is_sqlite: bool,
        prefix: &Bound<'_, PyAny>,
        scope: Option<&Bound<'_, PyAny>>,
        timeout: u64,
        on_failure: &Bound<'_, PyAny>,
        room: (usize, usize, usize),
    ) -> PyResult<Self> {
        let on_failure = match arguments::text("on_failure", on_failure)?.as_str() {
            "raise" => OnFailure::Raise,
            "allow" => OnFailure::Allow,
            "deny" => OnFailure::Deny,
            "local" => OnFailure::Local,
            _ => {
                return Err(wrong_value(
                    "on_failure",
                    "'raise', 'allow', 'deny', 'local' or a Limiter",
                    on_failure,
                ));
            }
        };
        let prefix = arguments::text("prefix", prefix)?;
        let scope = scope.map(|scope| arguments::text("scope", scope)).transpose()?;
        let scope = scope.map(|scope| Scope::new(scope.as_bytes())).transpose();
        let scope = scope.map_err(|error| invalid(error.message()))?;
        let (store, (max_flights, max_commands, max_keys)) =
            (if is_sqlite { Store::Sqlite } else { Store::Redis }, room);
        let settings =
            Settings { store, prefix, scope, timeout, on_failure, max_flights, max_commands, max_keys };
        Ok(Self { client: Client::new(settings, 0).into(), time_source: TimeSource::new(None)? })
    }

    /// Forgets every call, and starts a new session.
    fn restart(&self, seed: u64) {
        let twin = lock(&self.client).twin(seed);
        // Dropping its callers can run Python code, so that comes after the lock is released.
        let _old = std::mem::replace(&mut *lock(&self.client), twin);
    }

    /// Returns a decision instead, if the key is being flooded and the call needs no store.
    ///
    /// The check for a lease has `renews`: None, or the time of the charge to refund in the same line. It
    /// always asks the store, since other processes free slots all the time.
    #[pyo3(signature = (caller, policy, operation, key, cost, argument, now_ns, renews=Given::NOT))]
    #[expect(clippy::too_many_arguments, reason = "they are those of a call")]
    fn submit(
        &self,
        caller: Py<PyAny>,
        policy: &SharedPolicy,
        operation: Operation,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        argument: &Bound<'_, PyAny>,
        now_ns: Now<'_, '_>,
        renews: Given<'_, '_>,
    ) -> PyResult<Py<PyAny>> {
        let (py, key) = (argument.py(), arguments::key(key)?);
        let call = operation.call(policy.policy.get(), cost, argument)?;
        let refund = renews.0.filter(|charged_at| !charged_at.is_none());
        let refund = refund.map(|at| Operation::Refund.call(policy.policy.get(), cost, &at)).transpose()?;
        // Time comes from the store, so this only keeps supplied timestamps apart from it.
        let reading = self.time_source.read(py, now_ns)?;
        if operation.to_core().writes() {
            self.time_source.commit(reading);
        }
        let (supplied, now) = (now_ns.map(|_| reading.now), self.time_source.system.now());
        let (shared, policy) = (&policy.core, policy.policy.clone_ref(py));
        let may_deny = supplied.is_none() && renews.0.is_none();
        let denial = if may_deny { lock(&self.client).deny(shared, key, &call, now) } else { None };
        if let Some(core) = denial {
            return Decision { core, policy }.into_py_any(py);
        }
        let submit = |client: &mut Client<Caller>| {
            if let Some(refund) = refund {
                client.submit(None, shared.clone(), (key, refund), supplied, now);
            }
            client.submit(Some((caller, policy)), shared.clone(), (key, call), supplied, now);
        };
        self.event(py, submit)?.into_py_any(py)
    }

    /// Each command is the arguments of `execute_command`.
    fn take_off<'py>(&self, py: Python<'py>) -> PyResult<Option<(u32, Vec<Bound<'py, PyTuple>>)>> {
        let Some(flight) = lock(&self.client).take_off(self.time_source.system.now()) else {
            return Ok(None);
        };
        let spell = |store::Command { verb, script, names, argument }| {
            let mut words =
                vec![verb.into_py_any(py)?, script.into_py_any(py)?, names.len().into_py_any(py)?];
            for word in names.into_iter().chain([argument]) {
                words.push(word.into_py_any(py)?);
            }
            PyTuple::new(py, words)
        };
        Ok(Some((flight.id, flight.commands.into_iter().map(spell).collect::<PyResult<_>>()?)))
    }

    /// Each result is a reply in bytes, or the name of a fault.
    fn land(&self, py: Python<'_>, flight: u32, results: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<Spelt>> {
        let results = results.iter().map(|result| match result.cast::<PyBytes>() {
            Ok(reply) => Ok(Ok(reply.as_bytes())),
            Err(_) => match result.extract()? {
                "no script" => Ok(Err(Fault::NoScript)),
                "cross slot" => Ok(Err(Fault::CrossSlot)),
                "crowded" => Ok(Err(Fault::Crowded)),
                "refused" => Ok(Err(Fault::Refused)),
                "error" => Ok(Err(Fault::Error)),
                _ => Err(wrong_value("a result", "a reply or a fault", result)),
            },
        });
        let results = results.collect::<PyResult<Vec<_>>>()?;
        self.event(py, |client| client.land(flight, &results, self.time_source.system.now()))
    }

    fn hear_of_progress(&self) {
        lock(&self.client).hear_of_progress();
    }

    /// Also returns the flights that have been given up.
    fn tick(&self, py: Python<'_>) -> PyResult<(Vec<Spelt>, Vec<u32>)> {
        let mut given_up = Vec::new();
        Ok((self.event(py, |client| given_up = client.tick(self.time_source.system.now()))?, given_up))
    }

    /// The seconds from one tick to the next, or None if none is needed.
    fn next_tick(&self) -> Option<f64> {
        let client = lock(&self.client);
        client.is_busy().then(|| crate::records::seconds(client.tick_length()))
    }
}

impl StoreClient {
    fn event(&self, py: Python<'_>, event: impl FnOnce(&mut Client<Caller>)) -> PyResult<Vec<Spelt>> {
        let replies = {
            let mut client = lock(&self.client);
            event(&mut client);
            client.take_replies()
        };
        let spell = |((caller, policy), answer, failure): (_, _, Option<store::Failure>)| {
            let (kind, value) = match answer {
                Answer::Decided(core) => ("value", Decision { core, policy }.into_py_any(py)?),
                Answer::Done => ("value", true.into_py_any(py)?),
                Answer::Dropped => ("value", false.into_py_any(py)?),
                Answer::State(snapshot, now) => ("state", (snapshot, now.as_nanos()).into_py_any(py)?),
                Answer::Local => ("local", py.None()),
                Answer::Raise => ("raise", py.None()),
            };
            Ok((caller, kind, value, failure.map(|each| (each.message, each.command, each.is_of_value))))
        };
        let awaited = |Reply { caller, answer, failure }: Reply<Caller>| Some((caller?, answer, failure));
        replies.into_iter().filter_map(awaited).map(spell).collect()
    }
}
