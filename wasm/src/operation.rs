//! The core's operations as a TypeScript enum, and their arguments.

use tickgate::Policy;
use tickgate::bindings::Call;
use wasm_bindgen::prelude::wasm_bindgen;

use crate::exchange::{Outcome, argument};
use crate::policy::staged_cost;

tickgate::declare_operation!(#[wasm_bindgen]);

#[wasm_bindgen]
pub fn writes(operation: Operation) -> bool {
    operation.to_core().writes()
}

pub fn staged_call(policy: &Policy, operation: Operation, cost: f64, argument_ms: f64) -> Outcome<Call> {
    Ok(Call::new(operation.to_core(), policy, staged_cost(policy, cost, &mut None), argument(argument_ms))?)
}
