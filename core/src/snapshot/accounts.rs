//! Snapshots of keys that may each be under another policy, and remember rules.

use alloc::vec;
use alloc::vec::Vec;

use super::stored::Stored;
use super::write::{Sink, put_key, put_list, put_marks, put_policy, put_words};
use super::{NO_ROOM, OWN_POLICY, SnapshotError, Timeline};
use crate::carry::{Account, Plan, Remembered};
use crate::key::Key;
use crate::policy::{Policy, closed_until};
use crate::table::MixedTable;

/// Writes the keys of a snapshot under `plan`. Returns whether any has a policy of its own.
pub(crate) fn put_accounts(
    sink: Sink<'_>,
    plan: &Plan,
    time: u64,
    accounts: &mut dyn Iterator<Item = (Key, Account<'_>)>,
) -> bool {
    let mut is_mixed = false;
    for (Key([low, high]), mut account) in accounts.filter(|(_, account)| account.idle_at() > time) {
        account.move_if_unnoticed(plan, time);
        if account.plan == *plan && account.remembered.is_empty() {
            put_key(sink, &**plan, time, Key([low, high]), &account.state);
            continue;
        }
        is_mixed = true;
        put_words(
            sink,
            &[
                low,
                high | OWN_POLICY,
                Some(closed_until(&account.state)).filter(|&until| until > time).unwrap_or(0),
            ],
        );
        sink(&(account.remembered.len() as u32).to_le_bytes());
        put_policy(sink, &*account.plan);
        put_marks(sink, &*account.plan, time, &account.state);
        for remembered in &account.remembered {
            if let Some(rule) = remembered.rule()
                && let Ok(alone) = Policy::new(&[rule])
            {
                put_policy(sink, &alone);
                put_list(sink, time, |emit| rule.steps().export(&remembered.words, emit));
            }
        }
    }
    is_mixed
}

impl<'a> Stored<'a> {
    /// Opens a snapshot of `policy` or, to `carry` its keys, of any.
    pub fn of(
        bytes: &'a [u8],
        policy: &Policy,
        timeline: Timeline,
        carry: bool,
    ) -> Result<Self, SnapshotError> {
        let stored = Self::new(bytes, timeline)?;
        if stored.policy != *policy && !carry {
            return Err(SnapshotError::other_policy(stored.policy, policy.clone()));
        }
        Ok(stored)
    }

    /// Passes the account of each key that is not idle, and stops if that returns false.
    pub fn accounts(
        &self,
        visit: &mut dyn FnMut(Key, Account<'static>) -> bool,
    ) -> Result<(), SnapshotError> {
        let (common, mut unfinished) = (Plan::new(self.policy.clone()), None::<Account<'_>>);
        self.parts(&mut |left, part| {
            let plan = if *part.policy == *common { common.clone() } else { Plan::new(part.policy.clone()) };
            let held = unfinished.take();
            if !held
                .as_ref()
                .unwrap_or(&Account::new(plan.clone(), &[][..], Vec::new()))
                .has_memory_for(&plan)
            {
                return Err(NO_ROOM);
            }
            let mut state = vec![0; plan.state_words()];
            part.opened.load(Some(&part.record), &mut state);
            let mut account = match held {
                None => Account::new(plan, state, Vec::new()),
                Some(mut account) => {
                    account.remembered.push(Remembered { plan, index: 0, words: state.split_off(1).into() });
                    account
                }
            };
            if left > 0 {
                unfinished = Some(account);
                return Ok(());
            }
            account.forget(self.time);
            if account.idle_at() <= self.time || visit(part.record.key, account) {
                Ok(())
            } else {
                Err(NO_ROOM)
            }
        })
    }

    /// The account in a snapshot of one key, unless it is idle.
    pub fn only_account(&self) -> Result<Option<Account<'static>>, SnapshotError> {
        let (mut only, mut count) = (None, 0);
        self.accounts(&mut |_, account| {
            (only, count) = (Some(account), count + 1);
            true
        })?;
        SnapshotError::unless_held(count, count <= 1).map(|()| only)
    }

    /// Checks the keys, and that the bounds of `table` hold them.
    pub fn check_accounts(&self, table: &MixedTable) -> Result<(), SnapshotError> {
        let (mut count, mut bytes) = (0, 0usize);
        self.accounts(&mut |_, account| {
            (count, bytes) = (count + 1, bytes.saturating_add(table.bytes_of(&account)));
            true
        })?;
        SnapshotError::unless_held(
            count,
            count <= 1 || count <= table.bounds.keys() && bytes <= table.bounds.bytes(),
        )
    }
}

impl MixedTable {
    pub fn restore(&mut self, stored: &Stored<'_>) -> Result<(), SnapshotError> {
        stored.check_accounts(self)?;
        self.restart(stored.time);
        stored.accounts(&mut |key, account| self.load(key, &account))
    }

    pub fn restore_key(&mut self, plan: &Plan, key: Key, snapshot: &[u8]) -> Result<(), SnapshotError> {
        let stored = Stored::of(snapshot, plan, Timeline::Same(self.time), false)?;
        let account = stored.only_account()?;
        let reached = core::mem::replace(&mut self.time, stored.time);
        match account {
            None => self.reset(key, crate::Timestamp(stored.time)),
            Some(account) if self.keep(key, &account).is_err() => {
                self.time = reached;
                return Err(NO_ROOM);
            }
            Some(_) => {}
        }
        Ok(())
    }
}
