//! Which version of a secret each backend has, by the marks that its writes have left.
//!
//! A write lists a backend's marks, stores the value, stores its own mark, and deletes the listed
//! ones that this replaces. So an earlier mark that stays shows that two writes have crossed.

use crate::model::{Generation, Mark, SecretStore, SecretWrite, StoredMark};

/// One secret across the backends.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub subject: &'a str,
    /// `None` if only its marks are known.
    pub name: Option<&'a str>,
    pub stores: &'a [SecretStore],
    /// Versions that this federator knows of, which no backend may show yet.
    pub supplied: &'a [Mark],
}

/// How one backend stands with one secret, as [`Versions::standing`] finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The backend's secrets have never been listed.
    Unknown,
    /// No write that was meant for the backend has left a mark.
    Unversioned,
    /// The backend has the latest value.
    Current,
    /// The backend has missed the latest write, or two writes have crossed there.
    Old,
    /// The secret was removed, and the backend shows no sign of having it.
    Removed,
    /// The backend has missed the removal.
    Lingering,
}

impl<'a> Versions<'a> {
    pub fn stored(self) -> impl Iterator<Item = &'a StoredMark> {
        self.stores.iter().flat_map(move |store| store.marks_of(self.subject))
    }

    pub fn highest(self) -> Option<Generation> {
        self.marks().map(|mark| mark.generation).max()
    }

    /// The last write that was meant for a backend.
    pub fn latest(self, backend: &str) -> Option<&'a Mark> {
        self.marks().filter(|mark| mark.reaches(backend)).max_by_key(|mark| mark.generation)
    }

    /// The last write that a backend took.
    pub fn taken(self, store: &'a SecretStore) -> Option<&'a StoredMark> {
        let marks = store.marks_of(self.subject).iter();
        let meant_for_it = marks.filter(|stored| stored.mark.reaches(&store.at.backend));
        meant_for_it.max_by_key(|stored| stored.mark.rank())
    }

    pub fn is_listed(self, store: &SecretStore) -> bool {
        self.name.is_some_and(|name| store.names.listed.contains(name))
    }

    pub fn standing(self, store: &'a SecretStore) -> Standing {
        if store.knowledge.is_unread() {
            return Standing::Unknown;
        }
        let Some(latest) = self.latest(&store.at.backend) else { return Standing::Unversioned };
        let has_taken =
            self.taken(store).is_some_and(|taken| taken.mark.generation == latest.generation);
        let has_earlier = store
            .marks_of(self.subject)
            .iter()
            .any(|other| other.mark.generation < latest.generation && latest.replaces(&other.mark));
        match latest.secret_write() {
            Some(SecretWrite::Unset) if has_earlier || (!has_taken && self.is_listed(store)) => {
                Standing::Lingering
            }
            Some(SecretWrite::Unset) => Standing::Removed,
            _ if has_taken && !has_earlier => Standing::Current,
            _ => Standing::Old,
        }
    }

    fn marks(self) -> impl Iterator<Item = &'a Mark> {
        self.stored().map(|stored| &stored.mark).chain(self.supplied)
    }
}

/// Whether a backend has missed a write of any of these secrets.
pub fn is_any_old(stores: &[SecretStore], backend: &str, names: &[String]) -> bool {
    let has_versions = stores.iter().any(|store| !store.marks.is_empty());
    if !has_versions {
        return false;
    }
    let Some(store) = stores.iter().find(|store| *store.at.backend == *backend) else {
        return false;
    };
    names.iter().any(|name| {
        let subject = Mark::secret_subject(name);
        Versions { subject: &subject, name: Some(name), stores, supplied: &[] }.standing(store)
            == Standing::Old
    })
}
