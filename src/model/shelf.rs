//! What one backend holds in one namespace: its last listing, corrected by our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Copy, Tombstone};

/// How long a listing may lag a write before it is believed all the same.
const LONGEST_LAG: Duration = Duration::from_secs(15);
/// Kubernetes lists a deleted function until its last pod has gone.
const LONGEST_DELETION: Duration = Duration::from_secs(120);

/// Copies, by their name on the backend.
pub type Listing = BTreeMap<Arc<str>, Arc<Copy>>;

/// The names of a namespace's secrets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Secrets {
    pub of_users: BTreeSet<String>,
    pub tombstones: BTreeSet<Tombstone>,
}

/// When a read began.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub started: Instant,
    /// Until this long after a write, even a read that once showed it may miss it.
    pub interval: Duration,
}

#[derive(Debug, Default)]
pub struct Shelf {
    listed: Arc<Listing>,
    notes: BTreeMap<Arc<str>, Note>,
    /// `None` while they are unknown.
    secrets: Option<Secrets>,
    /// Tombstones that we wrote, and when.
    buried: Vec<(Tombstone, Instant)>,
}

/// One of our own writes, which listings may not show yet.
#[derive(Debug)]
struct Note {
    copy: Arc<Copy>,
    is_deleted: bool,
    at: Instant,
}

impl Note {
    fn is_reflected_by(&self, listed: Option<&Arc<Copy>>) -> bool {
        match self.is_deleted {
            true => listed.is_none_or(|listed| !listed.is_remnant_of(&self.copy)),
            false => listed.is_some_and(|listed| listed.precedence() >= self.copy.precedence()),
        }
    }
}

impl Shelf {
    /// The copy of this name. A write from before `doubt_before` counts only if it is listed.
    pub fn shown(&self, name: &str, doubt_before: Option<Instant>) -> Option<&Arc<Copy>> {
        let listed = self.listed.get(name);
        match self.notes.get(name).filter(|note| !note.is_reflected_by(listed)) {
            Some(note) if note.is_deleted => None,
            Some(note) if doubt_before.is_none_or(|limit| note.at > limit) => Some(&note.copy),
            _ => listed,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.listed.keys().chain(self.notes.keys())
    }

    /// Takes a new listing. Returns the names whose copies may have changed.
    pub fn relist(&mut self, listing: Arc<Listing>, read: Moment) -> Vec<Arc<str>> {
        let mut changed: Vec<Arc<str>> = self.notes.keys().cloned().collect();
        if !Arc::ptr_eq(&self.listed, &listing) {
            let is_new = |name: &str, copy: &Arc<Copy>| {
                self.listed.get(name).is_none_or(|before| !Arc::ptr_eq(before, copy))
            };
            let new = listing.iter().filter(|(name, copy)| is_new(name, copy));
            let gone = self.listed.keys().filter(|name| !listing.contains_key(*name));
            changed.extend(new.map(|(name, _)| name).chain(gone).cloned());
        }
        self.notes.retain(|name, note| {
            let patience = match (note.is_reflected_by(listing.get(name)), note.is_deleted) {
                (true, _) => read.interval,
                (false, false) => LONGEST_LAG.max(read.interval),
                (false, true) => LONGEST_DELETION.max(read.interval),
            };
            // Another federator has removed what we wrote, so its absence is no lag.
            let mut tombstones = self.secrets.iter().flat_map(|secrets| &secrets.tombstones);
            let is_removed = !note.is_deleted && tombstones.any(|one| one.hides(&note.copy));
            !is_removed && read.started <= note.at + patience
        });
        self.listed = listing;
        changed
    }

    pub fn note(&mut self, copy: Arc<Copy>, is_deleted: bool, at: Instant) {
        self.notes.insert(copy.name.clone(), Note { copy, is_deleted, at });
    }

    /// Takes a new list of secrets. Returns whether those of users have changed.
    pub fn take_secrets(&mut self, secrets: Option<Secrets>, read: Moment) -> bool {
        self.buried.retain(|(_, at)| read.started <= *at + read.interval);
        let changed = self.secrets.as_ref().map(|known| &known.of_users)
            != secrets.as_ref().map(|new| &new.of_users);
        self.secrets = secrets;
        changed
    }

    /// The secrets that a copy needs and this namespace is known to lack.
    pub fn missing_secrets(&self, copy: &Copy) -> Vec<String> {
        let is_missing = |name: &&String| {
            self.secrets.as_ref().is_some_and(|secrets| !secrets.of_users.contains(*name))
        };
        copy.secrets.iter().filter(is_missing).cloned().collect()
    }

    pub fn tombstones(&self) -> BTreeSet<Tombstone> {
        let listed = self.secrets.iter().flat_map(|secrets| &secrets.tombstones);
        listed.chain(self.buried.iter().map(|(tombstone, _)| tombstone)).cloned().collect()
    }

    pub fn bury(&mut self, tombstone: Tombstone, at: Instant) {
        self.buried.push((tombstone, at));
    }

    pub fn forget(&mut self, tombstone: &Tombstone) {
        self.buried.retain(|(buried, _)| buried != tombstone);
        if let Some(secrets) = &mut self.secrets {
            secrets.tombstones.remove(tombstone);
        }
    }
}
