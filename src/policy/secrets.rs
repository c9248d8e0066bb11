//! Which version of a secret each backend has, by the marks that its writes have left.
//!
//! A write lists a backend's marks, stores the value, stores its own mark, and deletes the listed
//! ones that this replaces. So an earlier mark that stays shows that two writes have crossed.
//!
//! A user's write first stores a mark which says that it has begun. If that is the latest mark, the
//! write was cut short, and any backend may or may not have its value.

use std::sync::Arc;

use crate::model::{Evidence, Generation, Mark, SecretStore, SecretWrite, StoredMark};
use crate::openfaas::FunctionId;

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
    /// A write has begun, and no backend has recorded its end.
    Unfinished,
    /// The secret was removed, and the backend shows no sign of having it.
    Removed,
    /// The backend has missed the removal.
    Lingering,
}

impl<'a> Versions<'a> {
    pub fn stored(self) -> impl Iterator<Item = &'a StoredMark> {
        self.stores.iter().flat_map(move |store| store.marks_of(self.subject))
    }

    /// The marks of the writes that have begun, whether or not they have ended.
    pub fn begun(self) -> impl Iterator<Item = &'a Mark> {
        let stored = self.stores.iter().flat_map(move |store| store.begun_of(self.subject));
        stored.map(|stored| &stored.mark)
    }

    /// Whether a `begun` write was meant for this backend, and is later than all that have ended.
    pub fn is_unfinished(self, begun: &Mark, backend: &str) -> bool {
        let latest = self.latest(backend).map(|mark| mark.generation);
        begun.reaches(backend) && Some(begun.generation) > latest
    }

    pub fn highest(self) -> Option<Generation> {
        self.marks().chain(self.begun()).map(|mark| mark.generation).max()
    }

    /// The last write that was meant for a backend.
    pub fn latest(self, backend: &str) -> Option<&'a Mark> {
        // A backend holds only the marks of its own writes, which may give it a former name.
        let store = self.stores.iter().find(|store| *store.at.backend == *backend);
        let taken = store.and_then(|store| self.taken(store)).map(|stored| &stored.mark);
        let meant_for_it = self.marks().filter(|mark| mark.reaches(backend));
        taken.into_iter().chain(meant_for_it).max_by_key(|mark| mark.generation)
    }

    /// The last write that a backend took.
    pub fn taken(self, store: &'a SecretStore) -> Option<&'a StoredMark> {
        let marks = store.marks_of(self.subject).iter();
        marks.max_by_key(|stored| (stored.mark.rank(), stored.mark.reaches(&store.at.backend)))
    }

    pub fn is_listed(self, store: &SecretStore) -> bool {
        self.name.is_some_and(|name| store.names.listed.contains(name))
    }

    pub fn standing(self, store: &'a SecretStore) -> Standing {
        if store.knowledge.is_unread() {
            return Standing::Unknown;
        }
        if self.begun().any(|begun| self.is_unfinished(begun, &store.at.backend)) {
            return Standing::Unfinished;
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

/// Those of the secrets `used` that a backend does not list, and that no file would give it.
pub fn unlisted<'a>(
    evidence: Evidence<'_>,
    backend: &str,
    namespace: &Arc<str>,
    used: &'a [String],
) -> Vec<&'a String> {
    let state = evidence.snapshot.backends.get(backend);
    let store = state.and_then(|state| evidence.secret_store(state, namespace));
    let will_have = |name: &&String| {
        let id = FunctionId::new(namespace.clone(), name.as_str());
        let is_from_file = evidence.config().secrets.contains_key(&id);
        store.as_ref().is_some_and(|store| is_from_file || store.names.listed.contains(*name))
    };
    used.iter().filter(|name| !will_have(name)).collect()
}
