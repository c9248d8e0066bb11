//! What one backend holds in one namespace: its last listing, corrected by reads of single names
//! and by our own writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Instance, Knowledge, SecretNames, StoredMark, UnverifiedMarks};

/// How long a listing may lag a write before it is believed all the same.
const LONGEST_LAG: Duration = Duration::from_secs(15);
/// Kubernetes lists a deleted function until its last pod has gone.
const LONGEST_DELETION: Duration = Duration::from_secs(120);
/// How many secrets are remembered after they have left a listing.
const MAX_DROPPED_SECRETS: usize = 1_000;

/// Copies, by their name on the backend.
pub type Listing = BTreeMap<Arc<str>, Arc<Instance>>;

/// The stamped copies that a listing leaves out, by their name on the backend.
pub type Omissions = BTreeMap<Arc<str>, Omitted>;

pub struct Omitted {
    pub instance: Arc<Instance>,
    /// Whether it was created so shortly before the listing began that the listing may just lag.
    pub is_new: bool,
}

/// When a read began.
#[derive(Clone, Copy, Debug)]
pub struct ReadTime {
    pub started: Instant,
    /// Until this long after a write, even a read that once showed it may miss it.
    pub interval: Duration,
    /// A digest of the keys that its stamps and marks are opened with.
    pub keys: u64,
}

/// A listing of secrets, taken apart.
#[derive(Default)]
pub struct SecretListing {
    pub of_users: BTreeSet<String>,
    pub marks: BTreeSet<StoredMark>,
    pub of_outer: BTreeSet<String>,
    pub unverified: UnverifiedMarks,
    /// Current or partial.
    pub knowledge: Knowledge,
}

#[derive(Debug, Default)]
pub struct NamespaceCache {
    listed: Arc<Listing>,
    /// Copies that were found by name, each with a time by which it existed. The listing lacks
    /// them, or has an earlier write.
    found: BTreeMap<Arc<str>, (Arc<Instance>, Instant)>,
    /// The copies that the last listing was the first to show written anew, and when.
    rewritten: Vec<(Arc<Instance>, Instant)>,
    writes: BTreeMap<Arc<str>, PendingWrite>,
    /// `None` until they have been listed.
    pub secrets: Option<Arc<SecretNames>>,
    marks: BTreeSet<StoredMark>,
    /// Marks that we wrote or deleted, and when.
    mark_writes: BTreeMap<StoredMark, (Change, Instant)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Written,
    /// Written, and shown as it was given for an interval, whatever reads say of it.
    OnProbation,
    Deleted,
}

/// One of our own writes, which listings may not show yet.
#[derive(Debug)]
struct PendingWrite {
    instance: Arc<Instance>,
    change: Change,
    at: Instant,
}

impl PendingWrite {
    fn is_reflected_by(&self, read: Option<&Arc<Instance>>) -> bool {
        match self.change {
            Change::Deleted => read.is_none_or(|read| !read.is_remnant_of(&self.instance)),
            Change::Written | Change::OnProbation => {
                read.is_some_and(|read| read.precedence() >= self.instance.precedence())
            }
        }
    }
}

impl NamespaceCache {
    /// The copy of this name. A write from before `doubt_before` counts only if it has been read.
    pub fn shown(&self, name: &str, doubt_before: Option<Instant>) -> Option<&Arc<Instance>> {
        let read = self.found.get(name).map(|(instance, _)| instance).or(self.listed.get(name));
        let is_on_probation = |write: &PendingWrite| {
            write.change == Change::OnProbation
                && read.is_some_and(|read| read.precedence() == write.instance.precedence())
        };
        match self.writes.get(name) {
            Some(write) if is_on_probation(write) => Some(&write.instance),
            Some(write) if write.is_reflected_by(read) => read,
            Some(write) if write.change == Change::Deleted => None,
            Some(write) if doubt_before.is_none_or(|limit| write.at > limit) => {
                Some(&write.instance)
            }
            _ => read,
        }
    }

    /// The copies that we have deleted, and that the listing still shows.
    pub fn remnants(&self) -> impl Iterator<Item = &Arc<Instance>> {
        let deletions = self.writes.iter().filter(|(_, write)| write.change == Change::Deleted);
        deletions.filter_map(|(name, write)| {
            self.listed.get(name).filter(|read| read.is_remnant_of(&write.instance))
        })
    }

    /// A name may come more than once.
    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.listed.keys().chain(self.found.keys()).chain(self.writes.keys())
    }

    /// The stamped copies that would disappear with this listing. A listing says nothing of a copy
    /// that was written or found after the listing began, so those are not among them.
    pub fn missing_from(&self, listing: &Arc<Listing>, read: ReadTime) -> Omissions {
        let has_changed = !Arc::ptr_eq(&self.listed, listing);
        let listed = has_changed.then(|| self.listed.keys()).into_iter().flatten();
        let names = listed.chain(self.found.keys()).chain(self.writes.keys());
        let missing = names.filter(|name| !listing.contains_key(*name));
        let omitted = |name: &Arc<str>| {
            let instance = self.shown(name, None).filter(|copy| copy.stamp().is_some())?.clone();
            let written_at = self.writes.get(name).map(|write| write.at);
            let found_at = self.found.get(name).map(|(_, at)| *at);
            if written_at.max(found_at) > Some(read.started) {
                return None;
            }
            let is_new = !self.listed.contains_key(name)
                && written_at.is_some_and(|at| read.started <= at + read.interval);
            Some((name.clone(), Omitted { instance, is_new }))
        };
        missing.filter_map(omitted).collect()
    }

    /// Takes a new listing, and the copies that it lacks but that are not known to have gone.
    /// Returns the names whose copies may have changed.
    pub fn set_listing(
        &mut self,
        listing: Arc<Listing>,
        kept: Listing,
        read: ReadTime,
    ) -> Vec<Arc<str>> {
        let mut changed: Vec<Arc<str>> =
            self.writes.keys().chain(self.found.keys()).cloned().collect();
        if !Arc::ptr_eq(&self.listed, &listing) {
            let is_new = |name: &str, instance: &Arc<Instance>| {
                self.listed.get(name).is_none_or(|before| !Arc::ptr_eq(before, instance))
            };
            let new = listing.iter().filter(|(name, instance)| is_new(name, instance));
            let gone = self.listed.keys().filter(|name| !listing.contains_key(*name));
            changed.extend(new.map(|(name, _)| name).chain(gone).cloned());
        }
        let just_seen = self.note_rewrites(&listing, &changed, read);
        self.listed = listing;
        self.found.retain(|name, (instance, at)| {
            *at > read.started && adds_to(&self.listed, name, instance)
        });
        // A provider with several replicas can lag behind its own last listing.
        let lagging = just_seen.into_iter().filter(|own| {
            self.listed.get(&own.name).is_some_and(|listed| listed.precedence() < own.precedence())
        });
        for (name, instance) in kept.into_iter().chain(lagging.map(|own| (own.name.clone(), own))) {
            self.found.entry(name).or_insert((instance, read.started));
        }
        self.writes.retain(|name, write| {
            let limit = match (write.is_reflected_by(self.listed.get(name)), write.change) {
                (true, _) => read.interval,
                (false, Change::Deleted) => LONGEST_DELETION.max(read.interval),
                // It has been asked for by name as well, as it was when it was read back.
                (false, _) if !self.listed.contains_key(name) => read.interval,
                (false, _) => LONGEST_LAG.max(read.interval),
            };
            // Another federator has removed what we wrote, so its absence is no lag.
            let is_removed = write.change != Change::Deleted
                && self.marks.iter().any(|stored| stored.mark.hides(&write.instance));
            !is_removed && read.started <= write.at + limit
        });
        changed
    }

    /// Returns those of the last listing, if that was only just made.
    fn note_rewrites(
        &mut self,
        listing: &Listing,
        changed: &[Arc<str>],
        read: ReadTime,
    ) -> Vec<Arc<Instance>> {
        let is_later = |new: &&Arc<Instance>| {
            self.listed.get(&new.name).is_some_and(|before| before.precedence() < new.precedence())
        };
        let later = changed.iter().filter_map(|name| listing.get(name)).filter(is_later);
        let later = later.map(|instance| (instance.clone(), read.started)).collect();
        let earlier = std::mem::replace(&mut self.rewritten, later).into_iter();
        earlier
            .filter(|(_, at)| read.started < *at + read.interval / 4)
            .map(|(own, _)| own)
            .collect()
    }

    /// Takes a copy whose read by name ended at `now`.
    pub fn set_found(&mut self, instance: Arc<Instance>, now: Instant) {
        if adds_to(&self.listed, &instance.name, &instance) {
            self.found.insert(instance.name.clone(), (instance, now));
        }
    }

    pub fn record_write(&mut self, instance: Arc<Instance>, change: Change, at: Instant) {
        // Its read-back stands until the next listing, even if the backend goes first.
        if change != Change::Deleted {
            self.set_found(instance.clone(), at);
        }
        self.writes.insert(instance.name.clone(), PendingWrite { instance, change, at });
    }

    /// Returns whether the users' secrets have changed.
    pub fn set_secrets(&mut self, listing: Option<SecretListing>, read: ReadTime) -> bool {
        let mut listing = listing;
        if let Some(partial) = listing.as_mut().filter(|listing| listing.knowledge.is_partial()) {
            partial.marks.extend(self.marks());
            partial.of_users.extend(self.secrets.iter().flat_map(|known| known.listed.clone()));
        }
        self.mark_writes.retain(|_, (change, at)| match change {
            Change::Written | Change::OnProbation => read.started <= *at + read.interval,
            Change::Deleted => read.started <= *at,
        });
        let Some(SecretListing { of_users, marks, unverified, .. }) = listing else {
            self.marks.clear();
            return self.secrets.take().is_some();
        };
        self.marks = marks;
        let is_same =
            |known: &Arc<SecretNames>| known.listed == of_users && known.unverified == unverified;
        if self.secrets.as_ref().is_some_and(is_same) {
            return false;
        }
        let before =
            self.secrets.iter().flat_map(|known| known.listed.iter().chain(&known.dropped));
        let dropped = before.filter(|name| !of_users.contains(*name)).take(MAX_DROPPED_SECRETS);
        self.secrets = Some(Arc::new(SecretNames {
            dropped: dropped.cloned().collect(),
            listed: of_users,
            unverified,
            ..SecretNames::default()
        }));
        true
    }

    pub fn marks(&self) -> BTreeSet<StoredMark> {
        let mut marks = self.marks.clone();
        for (stored, (change, _)) in &self.mark_writes {
            match change {
                Change::Written | Change::OnProbation => marks.insert(stored.clone()),
                Change::Deleted => marks.remove(stored),
            };
        }
        marks
    }

    pub fn record_mark(&mut self, stored: StoredMark, change: Change, at: Instant) {
        self.mark_writes.insert(stored, (change, at));
    }
}

fn adds_to(listing: &Listing, name: &str, instance: &Instance) -> bool {
    listing.get(name).is_none_or(|listed| listed.precedence() < instance.precedence())
}
