//! The core's store client, for `tickgate.redis`.

use std::sync::Mutex;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tickgate::Clock;
use tickgate::bindings::store::{Answer, Client, Fault, OnFailure, Reply, Settings, SharedPolicy, Store};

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

/// The arguments of `execute_command`.
type Command = (&'static str, &'static str, u8, String, String);

/// Each event returns the calls that it has ended.
#[pyclass(frozen, module = "tickgate._native")]
pub struct StoreClient {
    client: Mutex<Client<Py<PyAny>>>,
    policy: Py<Policy>,
    time_source: TimeSource,
}

#[pymethods]
impl StoreClient {
    /// It needs a `restart` before its first call.
    #[new]
    fn new(
        policy: Py<Policy>,
        prefix: &Bound<'_, PyAny>,
        timeout: u64,
        on_failure: &Bound<'_, PyAny>,
        room: (usize, usize),
    ) -> PyResult<Self> {
        let shared =
            SharedPolicy::new((*policy.get().0).clone()).map_err(|error| invalid(error.message()))?;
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
        let (max_flights, max_commands) = room;
        let settings =
            Settings { store: Store::Redis, prefix, timeout, on_failure, max_flights, max_commands };
        Ok(Self {
            client: Client::new(shared, settings, 0).into(),
            policy,
            time_source: TimeSource::new(None)?,
        })
    }

    /// Forgets every call, and starts a new session.
    fn restart(&self, seed: u64) {
        let twin = lock(&self.client).twin(seed);
        // Dropping its callers can run Python code, so that comes after the lock is released.
        let _old = std::mem::replace(&mut *lock(&self.client), twin);
    }

    fn submit(
        &self,
        caller: Py<PyAny>,
        operation: Operation,
        key: Given<'_, '_>,
        cost: Given<'_, '_>,
        argument: &Bound<'_, PyAny>,
        now_ns: Now<'_, '_>,
    ) -> PyResult<Vec<Spelt>> {
        let (py, key) = (argument.py(), arguments::key(key)?);
        let call = operation.call(self.policy.get(), cost, argument)?;
        // Time comes from the store, so this only keeps supplied timestamps apart from it.
        let reading = self.time_source.read(py, now_ns)?;
        if operation.to_core().writes() {
            self.time_source.commit(reading);
        }
        let (supplied, now) = (now_ns.map(|_| reading.now), self.time_source.system.now());
        self.event(py, |client| client.submit(caller, key, call, supplied, now))
    }

    fn take_off(&self) -> Option<(u32, Vec<Command>)> {
        let flight = lock(&self.client).take_off(self.time_source.system.now())?;
        let commands = flight.commands.into_iter();
        Some((
            flight.id,
            commands.map(|each| (each.verb, each.script, 1, each.name, each.argument)).collect(),
        ))
    }

    /// Each result is a reply in bytes, or the name of a fault.
    fn land(&self, py: Python<'_>, flight: u32, results: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<Spelt>> {
        let results = results.iter().map(|result| match result.cast::<PyBytes>() {
            Ok(reply) => Ok(Ok(reply.as_bytes())),
            Err(_) => match result.extract()? {
                "no script" => Ok(Err(Fault::NoScript)),
                "crowded" => Ok(Err(Fault::Crowded)),
                "refused" => Ok(Err(Fault::Refused)),
                "error" => Ok(Err(Fault::Error)),
                _ => Err(wrong_value("a result", "a reply or a fault", result)),
            },
        });
        let results = results.collect::<PyResult<Vec<_>>>()?;
        self.event(py, |client| client.land(flight, &results, self.time_source.system.now()))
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
    fn event(&self, py: Python<'_>, event: impl FnOnce(&mut Client<Py<PyAny>>)) -> PyResult<Vec<Spelt>> {
        let replies = {
            let mut client = lock(&self.client);
            event(&mut client);
            client.take_replies()
        };
        let spell = |Reply { caller, answer, failure }| {
            let degraded = failure.is_some();
            let (kind, value) = match answer {
                Answer::Decided(core) => {
                    ("value", Decision { core, policy: self.policy.clone_ref(py), degraded }.into_py_any(py)?)
                }
                Answer::Done => ("value", true.into_py_any(py)?),
                Answer::Dropped => ("value", false.into_py_any(py)?),
                Answer::State(snapshot, now) => ("state", (snapshot, now.as_nanos()).into_py_any(py)?),
                Answer::Local => ("local", py.None()),
                Answer::Raise => ("raise", py.None()),
            };
            Ok((caller, kind, value, failure.map(|each| (each.message, each.command, each.is_of_value))))
        };
        replies.into_iter().map(spell).collect()
    }
}
