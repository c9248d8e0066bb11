//! What one backend shows of the secrets in one namespace. Their values cannot be read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{BackendNamespace, Generation, Knowledge, SecretWrite, StoredMark};

/// The users' secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SecretNames {
    pub listed: BTreeSet<String>,
    /// The secrets that the backend has listed before, and no longer lists.
    pub dropped: BTreeSet<String>,
    /// The marks of outer federators, still wrapped. Only a read for one request has them.
    pub of_outer: BTreeSet<String>,
    pub unverified: UnverifiedMarks,
}

/// What the marks of releases and secrets that no key has signed say of themselves: the highest
/// generation for each function's name or secret's subject. The key may be wrong, so such a mark
/// can hold a write back, but it never causes one.
pub type UnverifiedMarks = BTreeMap<Arc<str>, Generation>;

/// The marks of secrets' versions, by [subject](super::Mark::secret_subject).
pub type SecretMarks = BTreeMap<Arc<str>, Vec<StoredMark>>;

/// The secrets of one namespace of one backend, and how far their listing can be trusted. It comes
/// from a snapshot, or from a read made for one request.
#[derive(Clone, Debug)]
pub struct SecretStore {
    pub at: BackendNamespace,
    pub knowledge: Knowledge,
    pub names: Arc<SecretNames>,
    pub marks: Arc<SecretMarks>,
}

impl SecretStore {
    /// The marks of the writes of a secret that the backend has taken.
    pub fn marks_of(&self, subject: &str) -> &[StoredMark] {
        self.begun_and_taken(subject).1
    }

    /// The marks which say only that a write of the secret was about to start.
    pub fn begun_of(&self, subject: &str) -> &[StoredMark] {
        self.begun_and_taken(subject).0
    }

    fn begun_and_taken(&self, subject: &str) -> (&[StoredMark], &[StoredMark]) {
        let all: &[StoredMark] = self.marks.get(subject).map_or(&[], Vec::as_slice);
        all.split_at(all.partition_point(is_begun))
    }
}

fn is_begun(stored: &StoredMark) -> bool {
    stored.mark.secret_write() == Some(SecretWrite::Begun)
}

/// Leaves out the marks of functions. Of each secret's marks, those of begun writes come first.
pub fn secret_marks<'a>(marks: impl IntoIterator<Item = &'a StoredMark>) -> SecretMarks {
    let mut by_subject = SecretMarks::new();
    for stored in marks.into_iter().filter(|stored| stored.mark.secret_write().is_some()) {
        by_subject.entry(stored.mark.subject().clone()).or_default().push(stored.clone());
    }
    for marks in by_subject.values_mut() {
        marks.sort_by_key(|stored| !is_begun(stored));
    }
    by_subject
}
