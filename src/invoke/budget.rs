//! One worker's bounds on second tries: how many, and how much memory they may hold.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use crate::telemetry::Shard;

/// What all workers together may keep of request bodies.
const REPLAY_BYTES: usize = 64 << 20;

/// A repeat costs this many credits and a call earns one, so repeats add a fifth to the load.
const REPEAT_COST: u64 = 5;
const FIRST_CREDITS: u64 = 50 * REPEAT_COST;
const MAX_CREDITS: u64 = 1_000 * REPEAT_COST;
/// A revision that has wanted no repeat for this long starts afresh.
const MEMORY: Duration = Duration::from_secs(600);

/// Limits each revision's repeats of calls that may have run, on one worker. A revision's earnings
/// are read from the counters only when it spends, so a call that needs no repeat does no work
/// here.
#[derive(Default)]
pub struct RepeatBudget(RefCell<HashMap<u64, Account>>);

struct Account {
    credits: u64,
    /// How many of the revision's calls have been credited.
    calls: u64,
    last_use: Instant,
}

impl RepeatBudget {
    /// Pays for one repeat. Returns `false` if the revision has too few credits.
    pub fn spend(&self, revision: u64, counters: &Shard, now: Instant) -> bool {
        let mut accounts = self.0.borrow_mut();
        let account = accounts.entry(revision).or_insert(Account {
            credits: FIRST_CREDITS,
            calls: 0,
            last_use: now,
        });
        let calls = counters.calls(revision);
        account.credits = MAX_CREDITS.min(account.credits + calls.saturating_sub(account.calls));
        account.calls = calls;
        account.last_use = now;
        if account.credits < REPEAT_COST {
            return false;
        }
        account.credits -= REPEAT_COST;
        true
    }

    pub fn sweep(&self, now: Instant) {
        self.0.borrow_mut().retain(|_, account| now < account.last_use + MEMORY);
    }
}

/// How many more bytes of request bodies one worker may keep. Whoever takes bytes gives them back.
pub struct ReplayMemory(Cell<usize>);

impl ReplayMemory {
    pub fn share_of(workers: usize) -> Self {
        Self(Cell::new(REPLAY_BYTES / workers.max(1)))
    }

    /// Returns `false`, and takes nothing, if fewer bytes are free.
    pub fn take(&self, bytes: usize) -> bool {
        let Some(left) = self.0.get().checked_sub(bytes) else { return false };
        self.0.set(left);
        true
    }

    pub fn give_back(&self, bytes: usize) {
        self.0.set(self.0.get() + bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_workers_share_64_mib() {
        let memory = ReplayMemory::share_of(4);
        assert!(memory.take(16 << 20) && !memory.take(1));
        memory.give_back(1);
        assert!(memory.take(1));
    }
}
