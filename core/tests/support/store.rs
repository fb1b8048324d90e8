//! Settings and calls for a store's client.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::sync::Arc;

use tickgate::Cost;
use tickgate::bindings::store::{OnFailure, Scope, Settings, SharedPolicy, Store};
use tickgate::bindings::{Call, Operation};

use crate::support::{self, Op, SECOND, policy};

pub const START: u64 = 1_800_000_000 * SECOND;

pub fn shared(text: &str) -> Arc<SharedPolicy> {
    SharedPolicy::new(policy(text)).unwrap().into()
}

/// For Redis, with a timeout of a second and one key in each of four flights.
pub fn settings(scope: Option<&str>) -> Settings {
    Settings {
        store: Store::Redis,
        prefix: String::new(),
        scope: scope.map(|scope| Scope::new(scope.as_bytes()).unwrap()),
        timeout: SECOND,
        on_failure: OnFailure::Raise,
        max_flights: 4,
        max_commands: 1,
        max_keys: 1,
    }
}

pub fn call(shared: &SharedPolicy, op: Op, cost: u64) -> Call {
    let (operation, argument) = match op {
        Op::Allow => (Operation::Reserve, 0),
        Op::Reserve { max_wait } => (Operation::Reserve, max_wait),
        Op::Peek => (Operation::Peek, 0),
        Op::Charge => (Operation::Charge, 0),
        Op::Refund { charged_at } => (Operation::Refund, charged_at),
        Op::Block { duration } => (Operation::Block, duration),
        Op::Reset => (Operation::Reset, 0),
    };
    let local = support::Call { op, key: 0, cost, now: 0 };
    let amounts: Vec<_> = shared.policy().units().map(|unit| local.cost_in(unit)).collect();
    let cost = if let [amount] = *amounts { Cost::Amount(amount) } else { Cost::InOrder(&amounts) };
    Call::new(operation, shared.policy(), cost, argument).unwrap()
}
