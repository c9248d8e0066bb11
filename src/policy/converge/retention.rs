//! How long removals are remembered, so that a cluster which is restored from a backup brings
//! nothing back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::{Fact, Mark, SecretWrite, Snapshot};

/// The most removals that are remembered in one namespace. Each is a secret on every backend there.
pub const MAX_REMEMBERED: usize = 1_000;

/// For each namespace, the time before which a removal is no longer remembered.
#[derive(Default)]
pub struct Horizons(BTreeMap<Arc<str>, u64>);

impl Horizons {
    /// A removal is remembered for `sync.remember`, while it is among the newest [`MAX_REMEMBERED`].
    pub fn of(snapshot: &Snapshot, now_millis: u64) -> Self {
        let remember_millis = snapshot.config.sync.remember.as_millis() as u64;
        let by_age = now_millis.saturating_sub(remember_millis);
        let horizon = |(namespace, removals): (&Arc<str>, BTreeSet<&Mark>)| {
            let times = removals.iter().map(|mark| mark.generation.millis).collect();
            (namespace.clone(), by_age.max(horizon_by_number(times)))
        };
        Self(removals(snapshot).into_iter().map(horizon).collect())
    }

    /// In milliseconds since 1970. A namespace that had no removals forgets nothing yet.
    pub fn in_namespace(&self, namespace: &str) -> u64 {
        self.0.get(namespace).copied().unwrap_or(0)
    }
}

/// The time from which no more than [`MAX_REMEMBERED`] of these `times` are left.
fn horizon_by_number(mut times: Vec<u64>) -> u64 {
    times.sort_unstable();
    let last_beyond_limit = times.iter().nth_back(MAX_REMEMBERED);
    last_beyond_limit.map_or(0, |millis| millis.saturating_add(1))
}

/// The marks of removed functions and secrets, by namespace.
fn removals(snapshot: &Snapshot) -> BTreeMap<&Arc<str>, BTreeSet<&Mark>> {
    let mut removals: BTreeMap<&Arc<str>, BTreeSet<&Mark>> = BTreeMap::new();
    for function in snapshot.unsettled.iter().filter_map(|id| snapshot.entry(id)) {
        let is_removal =
            |mark: &&Mark| matches!(mark.fact, Fact::Removed { .. }) || !function.exists();
        let tombstones = function.tombstones().filter(is_removal);
        removals.entry(&function.id.namespace).or_default().extend(tombstones);
    }
    for (namespace, state) in snapshot.backends.iter().flat_map(|backend| &backend.namespaces) {
        let marks = state.secret_marks.values().flatten().map(|stored| &stored.mark);
        let mut of_secrets =
            marks.filter(|mark| mark.secret_write() == Some(SecretWrite::Unset)).peekable();
        if of_secrets.peek().is_some() {
            removals.entry(namespace).or_default().extend(of_secrets);
        }
    }
    removals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_removals_go_first_beyond_the_limit() {
        assert_eq!(horizon_by_number((1..=1_000).collect()), 0);
        assert_eq!(horizon_by_number((1..=1_005).rev().collect()), 6);
    }
}
