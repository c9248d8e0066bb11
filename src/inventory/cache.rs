//! What one backend holds in one namespace: its last listing, corrected by our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Instance, Secrets, Tombstone};

/// How long a listing may lag a write before it is believed all the same.
const LONGEST_LAG: Duration = Duration::from_secs(15);
/// Kubernetes lists a deleted function until its last pod has gone.
const LONGEST_DELETION: Duration = Duration::from_secs(120);

/// Copies, by their name on the backend.
pub type Listing = BTreeMap<Arc<str>, Arc<Instance>>;

/// When a read began.
#[derive(Clone, Copy, Debug)]
pub struct ReadTime {
    pub started: Instant,
    /// Until this long after a write, even a read that once showed it may miss it.
    pub interval: Duration,
}

#[derive(Debug, Default)]
pub struct NamespaceCache {
    listed: Arc<Listing>,
    writes: BTreeMap<Arc<str>, PendingWrite>,
    /// `None` while they are unknown.
    pub secrets: Option<Arc<Secrets>>,
    /// Tombstones that we wrote, and when.
    written_tombstones: Vec<(Tombstone, Instant)>,
}

/// One of our own writes, which listings may not show yet.
#[derive(Debug)]
struct PendingWrite {
    instance: Arc<Instance>,
    is_deleted: bool,
    at: Instant,
}

impl PendingWrite {
    fn is_reflected_by(&self, listed: Option<&Arc<Instance>>) -> bool {
        match self.is_deleted {
            true => listed.is_none_or(|listed| !listed.is_remnant_of(&self.instance)),
            false => listed.is_some_and(|listed| listed.precedence() >= self.instance.precedence()),
        }
    }
}

impl NamespaceCache {
    /// The copy of this name. A write from before `doubt_before` counts only if it is listed.
    pub fn shown(&self, name: &str, doubt_before: Option<Instant>) -> Option<&Arc<Instance>> {
        let listed = self.listed.get(name);
        match self.writes.get(name).filter(|write| !write.is_reflected_by(listed)) {
            Some(write) if write.is_deleted => None,
            Some(write) if doubt_before.is_none_or(|limit| write.at > limit) => {
                Some(&write.instance)
            }
            _ => listed,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.listed.keys().chain(self.writes.keys())
    }

    /// Takes a new listing. Returns the names whose copies may have changed.
    pub fn set_listing(&mut self, listing: Arc<Listing>, read: ReadTime) -> Vec<Arc<str>> {
        let mut changed: Vec<Arc<str>> = self.writes.keys().cloned().collect();
        if !Arc::ptr_eq(&self.listed, &listing) {
            let is_new = |name: &str, instance: &Arc<Instance>| {
                self.listed.get(name).is_none_or(|before| !Arc::ptr_eq(before, instance))
            };
            let new = listing.iter().filter(|(name, instance)| is_new(name, instance));
            let gone = self.listed.keys().filter(|name| !listing.contains_key(*name));
            changed.extend(new.map(|(name, _)| name).chain(gone).cloned());
        }
        self.writes.retain(|name, write| {
            let limit = match (write.is_reflected_by(listing.get(name)), write.is_deleted) {
                (true, _) => read.interval,
                (false, false) => LONGEST_LAG.max(read.interval),
                (false, true) => LONGEST_DELETION.max(read.interval),
            };
            // Another federator has removed what we wrote, so its absence is no lag.
            let mut tombstones = self.secrets.iter().flat_map(|secrets| &secrets.tombstones);
            let is_removed = !write.is_deleted && tombstones.any(|one| one.hides(&write.instance));
            !is_removed && read.started <= write.at + limit
        });
        self.listed = listing;
        changed
    }

    pub fn record_write(&mut self, instance: Arc<Instance>, is_deleted: bool, at: Instant) {
        self.writes.insert(instance.name.clone(), PendingWrite { instance, is_deleted, at });
    }

    /// Takes a new list of secrets. Returns whether those of users have changed.
    pub fn set_secrets(&mut self, secrets: Option<Secrets>, read: ReadTime) -> bool {
        self.written_tombstones.retain(|(_, at)| read.started <= *at + read.interval);
        let changed = self.secrets.as_ref().map(|known| &known.of_users)
            != secrets.as_ref().map(|new| &new.of_users);
        self.secrets = secrets.map(Arc::new);
        changed
    }

    pub fn tombstones(&self) -> BTreeSet<Tombstone> {
        let listed = self.secrets.iter().flat_map(|secrets| &secrets.tombstones);
        listed
            .chain(self.written_tombstones.iter().map(|(tombstone, _)| tombstone))
            .cloned()
            .collect()
    }

    pub fn add_tombstone(&mut self, tombstone: Tombstone, at: Instant) {
        self.written_tombstones.push((tombstone, at));
    }

    pub fn remove_tombstone(&mut self, tombstone: &Tombstone) {
        self.written_tombstones.retain(|(written_tombstones, _)| written_tombstones != tombstone);
        if let Some(secrets) = &mut self.secrets {
            Arc::make_mut(secrets).tombstones.remove(tombstone);
        }
    }
}
