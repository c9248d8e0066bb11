//! Plans one secret: which backends are to catch up, and with whose value.

use std::collections::BTreeSet;
use std::sync::Arc;

use data_encoding::HEXLOWER;

use super::{Action, Drift, DriftKind, Repair};
use crate::config::{BackendName, FileSecret};
use crate::model::{Fact, Generation, Keyring, Mark, SecretStore, SecretWrite, StoredMark};
use crate::openfaas::name::quoted;
use crate::policy::secrets::{Standing, Versions};

/// The value that this federator could write.
#[derive(Clone, Copy)]
pub enum Supply<'a> {
    /// This federator has no value for the secret.
    Nothing,
    /// A user wrote the value through this federator.
    Taken(&'a TakenWrite),
    /// The value is in a file that the routing file names under `secrets`.
    File(&'a FileSecret, FileHistory),
}

/// A user's write, whose value this federator still holds.
#[derive(Clone, Debug)]
pub struct TakenWrite {
    /// One mark, in as many parts as its backends need.
    pub marks: Vec<Mark>,
    /// A create must leave alone a secret that no federator wrote.
    pub overwrites: bool,
    /// Whether any backend has been seen to hold its mark.
    pub was_recorded: bool,
    /// The backends that have been seen with this version, or a later one.
    pub caught_up: BTreeSet<BackendName>,
}

/// What a federator remembers of a secret under `secrets`. The newer file wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileHistory {
    /// How new this federator's files are.
    pub saved: Generation,
    /// The highest version that this federator has seen any file give.
    pub seen: Generation,
}

/// A version that some federator's files gave a secret.
struct FileVersion {
    generation: Generation,
    /// Whether its values are those of this federator's files.
    is_ours: bool,
}

/// The inputs of one secret's plan, which the reconciler gathers.
///
/// A backend never gives a secret's value back. So any federator can see from the marks that a
/// backend is behind, but only a federator with a [`Supply`] of the latest value can mend that.
pub struct SecretPlanner<'a> {
    pub namespace: &'a Arc<str>,
    pub versions: Versions<'a>,
    pub supply: Supply<'a>,
    pub keys: &'a Keyring,
    /// The backends that have said that they have the secret, though they do not list it.
    pub unlisted: &'a BTreeSet<BackendName>,
    /// A removal from before this time is no longer remembered.
    pub horizon_millis: u64,
}

impl SecretPlanner<'_> {
    /// The secret's drift on every backend. A repair is blocked unless its backend's listing of
    /// secrets is current.
    pub fn plan(&self) -> Vec<Drift> {
        let supplied = self.supplied_marks();
        let versions = Versions { supplied: &supplied, ..self.versions };
        let is_removed_everywhere = versions.stores.iter().all(|store| {
            versions.standing(store) == Standing::Removed && store.knowledge.is_current()
        });
        let is_past_horizon = |last: Generation| last.millis < self.horizon_millis;
        let is_forgotten = is_removed_everywhere && versions.highest().is_some_and(is_past_horizon);
        let mut drift = Vec::new();
        if let (Supply::File(..), Some(name), []) = (self.supply, versions.name, versions.stores) {
            let detail = format!(
                "the secret {} goes nowhere: no backend that takes secrets serves its namespace",
                quoted(name)
            );
            drift.push(Drift::new(DriftKind::SecretMissing, None, None, detail));
        }
        for store in versions.stores {
            let mut found = match versions.standing(store) {
                _ if self.has_newer_file(store, &supplied) => {
                    vec![self.old(store, OLDER_FILE, None)]
                }
                _ if self.has_later_unverified(store, &supplied) => {
                    vec![self.old(store, ANOTHER_KEY, None)]
                }
                Standing::Unknown | Standing::Unversioned => Vec::new(),
                Standing::Old => vec![self.catch_up(versions, store)],
                // No backend has the secret, so no two can differ.
                Standing::Unfinished
                    if versions.name.is_none() && versions.stored().count() == 0 =>
                {
                    deletions(store.begun_of(versions.subject), |secret| Action::Forget { secret })
                }
                Standing::Unfinished => vec![self.needs_write(store, UNFINISHED)],
                Standing::Lingering => vec![self.removal(versions, store)],
                Standing::Removed if is_forgotten => {
                    deletions(store.marks_of(versions.subject), |secret| Action::Forget { secret })
                }
                Standing::Current | Standing::Removed => {
                    Vec::from_iter(self.refill(versions, store))
                }
            };
            if !is_forgotten {
                found.extend(self.mark_upkeep(versions, store));
            }
            found.extend(begun_upkeep(self.versions, store));
            let is_blocked = !store.knowledge.is_current();
            drift.extend(found.into_iter().map(|drift| Drift { is_blocked, ..drift }));
        }
        drift
    }

    /// The history, with what the backends show now.
    pub fn learn(&self, secret: &FileSecret, history: FileHistory) -> FileHistory {
        let Some(top) = self.top_file_version(secret) else { return history };
        FileHistory {
            saved: if top.is_ours { history.saved.max(top.generation) } else { history.saved },
            seen: history.seen.max(top.generation),
        }
    }

    /// The marks of the version whose value this federator has. Empty if it has no value that it
    /// may write.
    pub fn supplied_marks(&self) -> Vec<Mark> {
        match self.supply {
            Supply::Nothing => Vec::new(),
            Supply::Taken(write) => {
                // If the write's mark has gone, a removal may have come and been forgotten.
                let current =
                    self.versions.stores.iter().filter(|store| store.knowledge.is_current());
                let mut stored = current.flat_map(|store| store.marks_of(self.versions.subject));
                let stands = stored.any(|stored| {
                    write.marks.iter().any(|mark| mark.generation == stored.mark.generation)
                });
                if stands || !write.was_recorded { write.marks.clone() } else { Vec::new() }
            }
            Supply::File(secret, history) => {
                let fact = Fact::secret(self.versions.subject, SecretWrite::Set);
                let mark = |generation| Mark::new(fact, generation);
                Vec::from_iter(self.file_version(secret, history).map(mark))
            }
        }
    }

    /// The version to give our files' values. `None` if another federator's files are newer.
    fn file_version(&self, secret: &FileSecret, history: FileHistory) -> Option<Generation> {
        let FileHistory { saved, seen } = self.learn(secret, history);
        let version = match self.top_file_version(secret) {
            Some(top) if top.is_ours && top.generation >= seen => top.generation,
            _ if saved < seen => return None,
            Some(top) => saved.max(top.generation.next()),
            None => saved,
        };
        // A file wins over whatever was written through the API.
        let marks = self.versions.stored().map(|stored| &stored.mark).chain(self.versions.begun());
        let of_users = marks.filter(|mark| !is_of_a_file(mark));
        Some(of_users.map(|mark| mark.generation.next()).fold(version, Generation::max))
    }

    /// The highest version that a file has given, among the marks that the backends show.
    fn top_file_version(&self, secret: &FileSecret) -> Option<FileVersion> {
        let of_files = || self.versions.stored().filter(|stored| is_of_a_file(&stored.mark));
        let generation = of_files().map(|stored| stored.mark.generation).max()?;
        let mut at_top = of_files().filter(|stored| stored.mark.generation == generation);
        let is_ours = at_top.all(|stored| self.is_ours(secret, stored));
        Some(FileVersion { generation, is_ours })
    }

    /// Whether a mark records the value that our files give its backend.
    fn is_ours(&self, secret: &FileSecret, stored: &StoredMark) -> bool {
        let ours = self.fingerprints(secret, &stored.location.backend, stored.mark.generation);
        let mut writes = ours.into_iter().map(SecretWrite::SetFromFile);
        writes.any(|write| stored.mark.secret_write() == Some(write))
    }

    /// The fingerprints of our value for a backend, which are a stored format. Without the key
    /// they reveal nothing, not even that two values are equal.
    fn fingerprints(&self, secret: &FileSecret, backend: &str, version: Generation) -> Vec<u64> {
        let value = HEXLOWER.encode(secret.value_for(backend).sha256());
        let (namespace, subject) = (self.namespace, self.versions.subject);
        self.keys.fingerprints(&format!("value:{namespace}/{subject}/{backend}/{version}/{value}"))
    }

    /// Whether our files are outdated, and the backend has a value other than theirs.
    fn has_newer_file(&self, store: &SecretStore, supplied: &[Mark]) -> bool {
        let Supply::File(secret, _) = self.supply else { return false };
        let has_ours =
            || self.versions.taken(store).is_some_and(|taken| self.is_ours(secret, taken));
        supplied.is_empty() && !store.knowledge.is_unread() && !has_ours()
    }

    /// Whether the backend says that it has a later value than our file, in a mark that no key of
    /// ours has signed. If this federator's key is wrong, writing would roll the secret back.
    fn has_later_unverified(&self, store: &SecretStore, supplied: &[Mark]) -> bool {
        let Some(claimed) = store.names.unverified.get(self.versions.subject) else { return false };
        matches!(self.supply, Supply::File(..))
            && supplied.iter().all(|mark| mark.generation < *claimed)
    }

    /// The mark that writing our value to a backend would leave. `None` unless our value is the
    /// latest.
    fn mark_for(&self, versions: Versions<'_>, store: &SecretStore) -> Option<Mark> {
        let backend = &store.at.backend;
        let latest = versions.latest(backend)?.generation;
        let mut mark = versions
            .supplied
            .iter()
            .find(|mark| mark.generation == latest && mark.reaches(backend))?
            .clone();
        if let Supply::File(secret, _) = self.supply
            && let Some(fingerprint) = self.fingerprints(secret, backend, latest).first()
        {
            mark = mark.with_secret_write(SecretWrite::SetFromFile(*fingerprint));
        }
        Some(mark)
    }

    /// The drift of a backend that has missed a write.
    fn catch_up(&self, versions: Versions<'_>, store: &SecretStore) -> Drift {
        let backend = &store.at.backend;
        let has_no_marks = store.marks_of(versions.subject).is_empty();
        // A listing that has lost a backend's marks may hide a later value.
        let must_spare =
            |write: &TakenWrite| !write.overwrites || write.caught_up.contains(backend);
        let only_creates =
            matches!(self.supply, Supply::Taken(write) if has_no_marks && must_spare(write));
        // A create would change nothing on a backend that has said that it has the secret.
        if only_creates && self.unlisted.contains(backend) {
            return self.needs_write(store, NO_VALUE);
        }
        let Some(mark) = self.mark_for(versions, store) else {
            return self.needs_write(store, NO_VALUE);
        };
        let action =
            if only_creates { Action::CreateSecret(mark) } else { Action::PutSecret(mark) };
        let what = "has missed a write, and is given it as soon as it answers";
        self.old(store, what, Some(action.on(backend)))
    }

    /// The drift of a backend that has missed the secret's removal.
    fn removal(&self, versions: Versions<'_>, store: &SecretStore) -> Drift {
        let backend = &store.at.backend;
        let repair =
            versions.latest(backend).map(|mark| Action::DeleteSecret(mark.clone()).on(backend));
        self.old(store, "was removed, and is deleted here after sync.settle", repair)
    }

    /// Signs a backend's marks with the first key, and drops the marks that were so replaced.
    fn mark_upkeep(&self, versions: Versions<'_>, store: &SecretStore) -> Vec<Drift> {
        let backend = &store.at.backend;
        let marks = store.marks_of(versions.subject);
        let is_doubled = |stored: &&StoredMark| {
            marks.iter().any(|other| {
                other.mark.generation == stored.mark.generation && other.mark.replaces(&stored.mark)
            })
        };
        let mut drift =
            deletions(marks.iter().filter(is_doubled), |secret| Action::DropMark { secret });
        let supplied_mark = self.mark_for(versions, store);
        for stored in marks.iter().filter(|stored| !stored.key.is_first && !is_doubled(stored)) {
            let mut successor = stored.mark.successor();
            if let Supply::File(..) = self.supply {
                // The fingerprint needs the first key too, and can be made only from the value.
                let of_file =
                    supplied_mark.as_ref().filter(|mark| mark.generation == successor.generation);
                let Some(write) = of_file.and_then(Mark::secret_write) else { continue };
                successor = successor.with_secret_write(write);
            }
            drift.push(Drift::upkeep(Action::ResignMark(successor).on(backend)));
        }
        drift
    }

    /// Creates a file's secret again on a backend that does not list it. Someone may have deleted
    /// the secret there, and left its mark.
    fn refill(&self, versions: Versions<'_>, store: &SecretStore) -> Option<Drift> {
        let backend = &store.at.backend;
        let may_lack = matches!(self.supply, Supply::File(..))
            && !versions.is_listed(store)
            && !self.unlisted.contains(backend);
        if !may_lack {
            return None;
        }
        let mark = self.mark_for(versions, store)?;
        Some(Drift::upkeep(Action::CreateSecret(mark).on(backend)))
    }

    /// The drift of a secret that only a user can mend, by writing it again.
    fn needs_write(&self, store: &SecretStore, what: &str) -> Drift {
        let (name, namespace) = (self.versions.name.unwrap_or("NAME"), self.namespace);
        let command = format!("faas-federated secret set {name} --namespace {namespace} < FILE");
        self.old(store, &format!("{what}; write it again with `{command}`"), None)
    }

    fn old(&self, store: &SecretStore, what: &str, repair: Option<Repair>) -> Drift {
        let name = self.versions.name.map_or_else(|| "that no backend lists".to_owned(), quoted);
        let detail = format!("the secret {name} {what}");
        Drift { repair, ..Drift::new(DriftKind::SecretOld, None, Some(&store.at.backend), detail) }
    }
}

const OLDER_FILE: &str = "has the value of a newer file than this federator's; update its file, or \
                          touch that to make it the newer one";
const ANOTHER_KEY: &str = "has a later value, which was written under another key. Check the key \
                           file. If that key is lost, touch the secret's file";
const NO_VALUE: &str = "has missed a write, whose value this federator does not have";
const UNFINISHED: &str =
    "has a write that was begun and has not ended, so backends may have different values";

/// Drops the marks of begun writes that have ended, and signs the others with the first key.
fn begun_upkeep(versions: Versions<'_>, store: &SecretStore) -> Vec<Drift> {
    let backend = &store.at.backend;
    let all = store.begun_of(versions.subject);
    let upkeep = |stored: &StoredMark| {
        let has_ended = all.iter().any(|later| later.mark.replaces(&stored.mark))
            || versions
                .latest(backend)
                .is_some_and(|last| last.generation >= stored.mark.generation);
        let action = if has_ended {
            Action::DropMark { secret: stored.secret.clone() }
        } else if !stored.key.is_first {
            Action::ResignMark(stored.mark.successor())
        } else {
            return None;
        };
        Some(Drift::upkeep(action.on(backend)))
    };
    all.iter().filter_map(upkeep).collect()
}

fn is_of_a_file(mark: &Mark) -> bool {
    matches!(mark.secret_write(), Some(SecretWrite::SetFromFile(_)))
}

/// `action` makes the deletion of one mark, from the name of its secret.
fn deletions<'a>(
    marks: impl IntoIterator<Item = &'a StoredMark>,
    action: impl Fn(Arc<str>) -> Action,
) -> Vec<Drift> {
    let deletion = |stored: &StoredMark| action(stored.secret.clone()).on(&stored.location.backend);
    marks.into_iter().map(deletion).map(Drift::upkeep).collect()
}
