//! A call, as a log spells it.

use alloc::string::String;

use super::text::{Cursor, put_number};
use crate::operation::{Call, Operation};
use crate::{Cost, MAX_RULES, Policy, Timestamp};

/// Logs store these letters. A released client takes any other for damage.
const fn letter(operation: Operation) -> u8 {
    match operation {
        Operation::Reserve => b'c',
        Operation::Peek => b'p',
        Operation::Charge => b'd',
        Operation::Refund => b'r',
        Operation::Block => b'b',
        Operation::Reset => b'x',
        Operation::Status => b's',
    }
}

impl Call {
    /// Adds the call to a line, at the timestamp `supplied` or else the store's.
    pub fn spell(&self, supplied: Option<Timestamp>, line: &mut String) {
        if !line.is_empty() && !line.ends_with(']') {
            line.push(';');
        }
        line.push(letter(self.operation).into());
        for &amount in self.cost.as_slice() {
            put_number(line, "", amount);
            line.push(',');
        }
        put_number(line, "", self.argument);
        if let Some(now) = supplied {
            put_number(line, "@", now.0);
        }
    }

    /// Reads one call, its supplied timestamp and the `;` after it. `None` if it is malformed or out
    /// of bounds.
    pub(super) fn read(text: &mut Cursor<'_>, policy: &Policy) -> Option<(Self, Option<Timestamp>)> {
        let found = text.byte()?;
        let operation = *Operation::ALL.iter().find(|&&operation| letter(operation) == found)?;
        let mut amounts = [0; MAX_RULES];
        let amounts = amounts.get_mut(..if operation.has_cost() { policy.units().len() } else { 0 })?;
        for amount in &mut *amounts {
            *amount = text.number()?;
        }
        let call = Self::new(operation, policy, Cost::InOrder(amounts), text.number()?).ok()?;
        let supplied = if text.skip(b'@') { Some(Timestamp::from_nanos(text.number()?).ok()?) } else { None };
        text.skip(b';');
        Some((call, supplied))
    }
}
