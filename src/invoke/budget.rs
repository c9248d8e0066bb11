//! One worker's bounds on second tries: how many, and how much memory they may hold.

use std::cell::Cell;

/// What all workers together may keep of request bodies.
const REPLAY_BYTES: usize = 64 << 20;

/// A repeat costs this many credits and a call earns one, so repeats add a fifth to the load.
const REPEAT_COST: u32 = 5;
const FIRST_CREDITS: u32 = 50 * REPEAT_COST;
const MAX_CREDITS: u32 = 1_000 * REPEAT_COST;

/// Limits repeats of calls that may have run. One that did not run has cost no function anything.
pub struct RepeatBudget(Cell<u32>);

impl Default for RepeatBudget {
    fn default() -> Self {
        Self(Cell::new(FIRST_CREDITS))
    }
}

impl RepeatBudget {
    pub fn earn(&self) {
        self.0.set(MAX_CREDITS.min(self.0.get() + 1));
    }

    pub fn spend(&self) -> bool {
        self.0.get().checked_sub(REPEAT_COST).map(|left| self.0.set(left)).is_some()
    }
}

/// The bytes that are still free.
pub struct ReplayMemory(Cell<usize>);

impl ReplayMemory {
    pub fn share_of(workers: usize) -> Self {
        Self(Cell::new(REPLAY_BYTES / workers.max(1)))
    }

    pub fn take(&self, bytes: usize) -> bool {
        self.0.get().checked_sub(bytes).map(|left| self.0.set(left)).is_some()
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
