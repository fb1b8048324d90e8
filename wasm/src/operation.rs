//! The core's operations as a TypeScript enum, and their arguments.

use tickgate::Policy;
use tickgate::bindings::{self, Call};
use wasm_bindgen::prelude::wasm_bindgen;

use crate::exchange::{Outcome, argument};
use crate::policy::staged_cost;

macro_rules! declare {
    ($($name:ident),*) => {
        #[wasm_bindgen]
        #[derive(Clone, Copy)]
        pub enum Operation {
            $($name),*
        }

        impl From<Operation> for bindings::Operation {
            fn from(operation: Operation) -> Self {
                match operation {
                    $(Operation::$name => Self::$name),*
                }
            }
        }
    };
}
tickgate::with_operations!(declare);

#[wasm_bindgen]
pub fn writes(operation: Operation) -> bool {
    bindings::Operation::from(operation).writes()
}

pub fn staged_call(policy: &Policy, operation: Operation, cost: f64, argument_ms: f64) -> Outcome<Call> {
    Ok(Call::new(operation.into(), policy, staged_cost(policy, cost, &mut None), argument(argument_ms))?)
}
