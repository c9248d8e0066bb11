//! What one backend holds in one namespace: its last listing, corrected by reads of single names
//! and by our own writes.
//!
//! A listing can lag. Just after a deploy it may still have the old copy, and just after a removal
//! it may still have the deleted one. Believing it would undo the write in the snapshot. Believing
//! our write for ever would hide what others do later. So [`NamespaceCache`] keeps three accounts
//! of each name, and lets the two corrections expire:
//!
//! | Field | Holds | Until |
//! |---|---|---|
//! | `listed` | The last listing | The next listing |
//! | `found` | A copy that `listed` lacks, or has an earlier write of | A listing begins after it |
//! | `writes` | Our last write or deletion | Its [lifetime](PendingWrite::lifetime) is over |
//!
//! # Which copy is shown
//!
//! The copy *as read* is the one in `found`, or else the one in `listed`.
//! [`NamespaceCache::shown`] weighs that copy against our write. The first row that fits applies.
//!
//! | Our write | The copy as read | Shown |
//! |---|---|---|
//! | None | Any, or none | As read |
//! | On probation | The same write | Ours, which counts as starting |
//! | Written, or on probation | The same write, or a later one | As read |
//! | Written, or on probation | An earlier write, or none | Ours, unless it is from before `doubt_before` |
//! | Deleted | The copy that we deleted: a *remnant* | Nothing |
//! | Deleted | Another copy, or none | As read |
//!
//! "Earlier" and "later" go by [`Instance::precedence`].
//!
//! # An example
//!
//! `sync.interval` is 5 s, and the backend lists v1 of a function.
//!
//! | Time | Event | `listed` | `found` | `writes` | Shown |
//! |---|---|---|---|---|---|
//! | 0 s | We deploy v2, and read it back | v1 | v2 | v2 | v2 |
//! | 1 s | A listing lags | v1 | | v2 | v2 |
//! | 6 s | A listing has caught up | v2 | | | v2 |
//! | 7 s | Another replica of the provider still lists v1 | v1 | v2 | | v2 |
//! | 12 s | That replica has caught up too | v2 | | | v2 |
//!
//! At 7 s our write has expired, and `rewritten` is what remembers v2. Had every listing shown v1
//! for longer than [`LONGEST_LAG`], the write would have expired unseen, and v1 would be shown.
//!
//! # A copy that leaves the listing
//!
//! A stamped copy is not dropped on a listing's word alone. The reader asks the cache what is
//! [missing](NamespaceCache::missing_from), reads those names from the backend, and passes the
//! copies that are not confirmed gone to [`NamespaceCache::set_listing`], which keeps them in
//! `found`.
//!
//! # Secrets and marks
//!
//! Marks work alike, but more simply: `marks` is the last listing, and `mark_writes` corrects it.
//! The users' secrets are only ever as listed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::readiness::ReadinessNotes;
use crate::config::BackendName;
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

/// A stamped copy that the cache shows, and that a new listing lacks.
pub struct Omitted {
    pub instance: Arc<Instance>,
    /// Whether it was created so shortly before the listing began that the listing may just lag.
    pub is_new: bool,
}

/// When a read began, and the settings that were in force then.
#[derive(Clone, Copy, Debug)]
pub struct ReadTime {
    pub started: Instant,
    /// `sync.interval`. For this long after a write, a read may miss the write, even if an earlier
    /// read has shown it.
    pub interval: Duration,
    /// A digest of the keys that the read's stamps and marks are opened with.
    pub keys: u64,
}

/// A listing of secrets, taken apart.
#[derive(Default)]
pub struct SecretListing {
    /// The names of the secrets that are not marks.
    pub of_users: BTreeSet<String>,
    /// The marks that one of our keys has signed.
    pub marks: BTreeSet<StoredMark>,
    /// The marks of outer federators, still wrapped. The cache does not keep these.
    pub of_outer: BTreeSet<String>,
    pub unverified: UnverifiedMarks,
    /// Current or partial.
    pub knowledge: Knowledge,
}

/// The copies, secrets and marks of one namespace of one backend. The module's comment has the
/// rules.
///
/// The `FunctionIndex` owns every cache. After it changes a cache's copies, it must index the
/// changed names again.
#[derive(Debug, Default)]
pub struct NamespaceCache {
    /// The decoder gives the same `Arc` for a listing or a copy that has not changed, so comparing
    /// pointers finds the changes.
    listed: Arc<Listing>,
    /// The copies that `listed` lacks, or has an earlier write of. Each was read by name, read back
    /// after a write, or kept from before the last listing.
    found: BTreeMap<Arc<str>, Sighting>,
    /// The copies of which the last listing had a later write than the listing before it.
    rewritten: Vec<Sighting>,
    writes: BTreeMap<Arc<str>, PendingWrite>,
    pub readiness: ReadinessNotes,
    /// `None` until the secrets have been listed, and for a backend that has no secrets.
    pub secrets: Option<Arc<SecretNames>>,
    /// As last listed.
    marks: BTreeSet<StoredMark>,
    /// Marks that we wrote or deleted, and when.
    mark_writes: BTreeMap<StoredMark, (Change, Instant)>,
}

/// A copy, and a time by which it existed.
#[derive(Debug)]
struct Sighting {
    instance: Arc<Instance>,
    at: Instant,
}

/// What this federator has done to a copy or a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Written,
    /// Written, and shown as starting for an interval, even if a read shows it as ready. Some
    /// providers list a new copy with the replicas of a namesake that they are still deleting.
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
    /// Whether the copy as `read` shows that this write, or a later one, has taken effect.
    fn is_reflected_by(&self, read: Option<&Arc<Instance>>) -> bool {
        match self.change {
            Change::Deleted => read.is_none_or(|read| !read.is_remnant_of(&self.instance)),
            Change::Written | Change::OnProbation => {
                read.is_some_and(|read| read.precedence() >= self.instance.precedence())
            }
        }
    }

    /// How long after it was made this write is remembered, given the copy that is now `listed`.
    /// It is never less than `interval`.
    ///
    /// | The listing | Lifetime | Why |
    /// |---|---|---|
    /// | Reflects the write | `interval` | The next listing may lag again |
    /// | Has the copy that we deleted | [`LONGEST_DELETION`] | Its pods may still be going |
    /// | Lacks the copy that we wrote | `interval` | The copy is asked for by name as well |
    /// | Has an earlier write | [`LONGEST_LAG`] | The listing may lag |
    fn lifetime(&self, listed: Option<&Arc<Instance>>, interval: Duration) -> Duration {
        if self.is_reflected_by(listed) {
            interval
        } else if self.change == Change::Deleted {
            LONGEST_DELETION.max(interval)
        } else if listed.is_none() {
            interval
        } else {
            LONGEST_LAG.max(interval)
        }
    }
}

impl NamespaceCache {
    /// The copy of this name, by the table in the module's comment.
    ///
    /// A copy that we wrote before `doubt_before` counts only if a read has shown it. Our deletions
    /// are never doubted.
    pub fn shown(&self, name: &str, doubt_before: Option<Instant>) -> Option<&Arc<Instance>> {
        let read = self.found.get(name).map(|found| &found.instance).or(self.listed.get(name));
        let Some(write) = self.writes.get(name) else { return read };

        let is_same_write = |read: &Arc<Instance>| read.precedence() == write.instance.precedence();
        if write.change == Change::OnProbation && read.is_some_and(is_same_write) {
            return Some(&write.instance);
        }
        if write.is_reflected_by(read) {
            return read;
        }
        if write.change == Change::Deleted {
            return None;
        }
        let is_doubted = doubt_before.is_some_and(|limit| write.at <= limit);
        if is_doubted { read } else { Some(&write.instance) }
    }

    /// What this cache shows, as the listing of a backend that has been given this name.
    pub fn on_backend(&self, backend: &BackendName) -> Self {
        let shown = self.names().filter_map(|name| self.shown(name, None));
        let listed = shown.map(|copy| (copy.name.clone(), Arc::new(copy.on_backend(backend))));
        Self {
            listed: Arc::new(listed.collect()),
            secrets: self.secrets.clone(),
            marks: self.marks().iter().map(|stored| stored.on_backend(backend)).collect(),
            ..Self::default()
        }
    }

    /// The copies that we have deleted, and that the listing still shows.
    pub fn remnants(&self) -> impl Iterator<Item = &Arc<Instance>> {
        let deletions = self.writes.iter().filter(|(_, write)| write.change == Change::Deleted);
        deletions.filter_map(|(name, write)| {
            self.listed.get(name).filter(|read| read.is_remnant_of(&write.instance))
        })
    }

    /// Every name under which a copy may be shown. A name may come more than once.
    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.listed.keys().chain(self.found.keys()).chain(self.writes.keys())
    }

    /// The stamped copies that would disappear with this listing. A listing says nothing of a copy
    /// that was written or found after the listing began, so those are not among them.
    pub fn missing_from(&self, listing: &Arc<Listing>, read: ReadTime) -> Omissions {
        // A listing that has not changed lacks nothing that it had before.
        let has_changed = !Arc::ptr_eq(&self.listed, listing);
        let listed_before = has_changed.then(|| self.listed.keys()).into_iter().flatten();
        let names = listed_before.chain(self.found.keys()).chain(self.writes.keys());

        let mut omissions = Omissions::new();
        for name in names.filter(|name| !listing.contains_key(*name)) {
            let Some(instance) = self.shown(name, None) else { continue };
            let written_at = self.writes.get(name).map(|write| write.at);
            let found_at = self.found.get(name).map(|found| found.at);
            let is_later_than_listing = written_at.max(found_at) > Some(read.started);
            if instance.stamp().is_none() || is_later_than_listing {
                continue;
            }
            let is_new = !self.listed.contains_key(name)
                && written_at.is_some_and(|at| read.started <= at + read.interval);
            omissions.insert(name.clone(), Omitted { instance: instance.clone(), is_new });
        }
        omissions
    }

    /// Takes a new listing. `kept` has the copies that the listing lacks, but that are not known to
    /// have gone. Returns the names whose copies may have changed.
    pub fn set_listing(
        &mut self,
        listing: Arc<Listing>,
        kept: Listing,
        read: ReadTime,
    ) -> Vec<Arc<str>> {
        let mut changed = self.names_changed_by(&listing);
        for name in &changed {
            if let (Some(before), Some(after)) = (self.listed.get(name), listing.get(name)) {
                self.readiness.saw_change(before, after, read.started);
            }
        }
        changed.extend(self.readiness.expire(|name| listing.get(name), read.started));
        let rewritten = self.rewrites_in(&listing, &changed, read);
        let rewritten_before = std::mem::replace(&mut self.rewritten, rewritten);
        self.listed = listing;

        // The listing replaces whatever was found before the listing began.
        self.found.retain(|name, found| {
            found.at > read.started && adds_to(&self.listed, name, &found.instance)
        });
        for (name, instance) in kept {
            self.found.entry(name).or_insert(Sighting { instance, at: read.started });
        }
        self.keep_recent_rewrites(rewritten_before, read);
        self.expire_writes(read);
        changed
    }

    /// The names whose shown copy may change when `listing` is taken. Those include every name that
    /// has a correction, since the correction may expire.
    fn names_changed_by(&self, listing: &Arc<Listing>) -> Vec<Arc<str>> {
        let mut changed: Vec<Arc<str>> =
            self.writes.keys().chain(self.found.keys()).cloned().collect();
        if Arc::ptr_eq(&self.listed, listing) {
            return changed;
        }
        for (name, instance) in listing.iter() {
            if self.listed.get(name).is_none_or(|before| !Arc::ptr_eq(before, instance)) {
                changed.push(name.clone());
            }
        }
        let gone = self.listed.keys().filter(|name| !listing.contains_key(*name));
        changed.extend(gone.cloned());
        changed
    }

    /// The `changed` copies of which `listing` has a later write than the last listing had.
    fn rewrites_in(
        &self,
        listing: &Listing,
        changed: &[Arc<str>],
        read: ReadTime,
    ) -> Vec<Sighting> {
        changed
            .iter()
            .filter_map(|name| listing.get(name))
            .filter(|instance| has_earlier_write(&self.listed, instance))
            .map(|instance| Sighting { instance: instance.clone(), at: read.started })
            .collect()
    }

    /// A provider with several replicas can lag behind its own last listing. So a write that the
    /// previous listing was the first to show is kept, if the new listing began within a quarter of
    /// an interval and has gone back to an earlier write.
    fn keep_recent_rewrites(&mut self, rewrites: Vec<Sighting>, read: ReadTime) {
        for Sighting { instance, at } in rewrites {
            let is_recent = read.started < at + read.interval / 4;
            if is_recent && has_earlier_write(&self.listed, &instance) {
                let name = instance.name.clone();
                self.found.entry(name).or_insert(Sighting { instance, at: read.started });
            }
        }
    }

    /// Forgets those of our writes that may no longer correct a listing.
    fn expire_writes(&mut self, read: ReadTime) {
        self.writes.retain(|name, write| {
            let lifetime = write.lifetime(self.listed.get(name), read.interval);
            // If another federator has removed what we wrote, the copy's absence is no lag.
            let is_removed = write.change != Change::Deleted
                && self.marks.iter().any(|stored| stored.mark.hides(&write.instance));
            !is_removed && read.started <= write.at + lifetime
        });
    }

    /// Takes a copy whose read by name ended at `now`.
    pub fn set_found(&mut self, instance: Arc<Instance>, now: Instant) {
        if adds_to(&self.listed, &instance.name, &instance) {
            self.found.insert(instance.name.clone(), Sighting { instance, at: now });
        }
    }

    /// Takes our own write or deletion of a copy, in place of any earlier one under that name.
    pub fn record_write(&mut self, instance: Arc<Instance>, change: Change, at: Instant) {
        // A written copy has been read back, which counts as a read by name. That read stands until
        // the next listing, even if the backend falls silent first.
        if change != Change::Deleted {
            self.set_found(instance.clone(), at);
        }
        self.writes.insert(instance.name.clone(), PendingWrite { instance, change, at });
    }

    /// Takes a listing of secrets, or `None` from a backend that has no secrets. Returns whether
    /// the users' secrets or the unverified marks have changed.
    pub fn set_secrets(&mut self, mut listing: Option<SecretListing>, read: ReadTime) -> bool {
        // What a partial listing leaves out may still be there, so such a listing only adds.
        if let Some(listing) = &mut listing
            && listing.knowledge.is_partial()
        {
            let listed: BTreeSet<Arc<str>> =
                listing.marks.iter().map(|stored| stored.secret.clone()).collect();
            let known = self.marks().into_iter();
            listing.marks.extend(known.filter(|stored| !listed.contains(&stored.secret)));
            if let Some(known) = &self.secrets {
                listing.of_users.extend(known.listed.iter().cloned());
            }
        }
        // A written mark outlasts an interval of listings that lack it. A deletion yields to the
        // first listing that began after it.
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

    /// The marks as last listed, corrected by our own writes and deletions.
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

/// Whether `listing` has a copy of this name, and that copy is of an earlier write.
fn has_earlier_write(listing: &Listing, instance: &Instance) -> bool {
    listing.get(&instance.name).is_some_and(|listed| listed.precedence() < instance.precedence())
}

/// Whether `listing` lacks this copy, or has an earlier write of it.
fn adds_to(listing: &Listing, name: &str, instance: &Instance) -> bool {
    listing.get(name).is_none_or(|listed| listed.precedence() < instance.precedence())
}
