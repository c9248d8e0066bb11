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
    Nothing,
    Taken(&'a TakenWrite),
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
    /// The highest version that it has seen any file give.
    pub seen: Generation,
}

pub struct SecretPlanner<'a> {
    pub namespace: &'a Arc<str>,
    pub versions: Versions<'a>,
    pub supply: Supply<'a>,
    pub keys: &'a Keyring,
    /// The backends that have said that they have the secret, though they do not list it.
    pub unlisted: &'a BTreeSet<BackendName>,
}

impl SecretPlanner<'_> {
    pub fn plan(&self) -> Vec<Drift> {
        let own = self.own_marks();
        let versions = Versions { own: &own, ..self.versions };
        let is_over = versions.stores.iter().all(|store| {
            versions.standing(store) == Standing::Removed && store.knowledge.is_current()
        });
        let mut drift = Vec::new();
        if let (Supply::File(..), Some(name), []) = (self.supply, versions.name, versions.stores) {
            let detail = format!(
                "the secret {} goes nowhere: no backend that takes secrets serves its namespace",
                quoted(name)
            );
            drift.push(Drift::new(DriftKind::SecretMissing, None, None, detail));
        }
        for store in versions.stores {
            let found = match versions.standing(store) {
                _ if self.has_newer_file(store, &own) => vec![self.old(store, OLDER_FILE, None)],
                _ if self.has_later_unverified(store, &own) => {
                    vec![self.old(store, ANOTHER_KEY, None)]
                }
                Standing::Unknown | Standing::Unversioned => Vec::new(),
                Standing::Old => vec![self.catch_up(versions, store)],
                Standing::Lingering => vec![self.removal(versions, store)],
                Standing::Removed if is_over => {
                    deletions(store.marks_of(versions.subject), |secret| Action::Forget { secret })
                }
                Standing::Current | Standing::Removed => {
                    Vec::from_iter(self.refill(versions, store))
                }
            };
            let found = found
                .into_iter()
                .chain(self.mark_upkeep(versions, store).into_iter().filter(|_| !is_over));
            let is_blocked = !store.knowledge.is_current();
            drift.extend(found.map(|drift| Drift { is_blocked, ..drift }));
        }
        drift
    }

    /// The history, with what the backends show now.
    pub fn learn(&self, secret: &FileSecret, history: FileHistory) -> FileHistory {
        let Some((top, is_ours)) = self.top_file_version(secret) else { return history };
        FileHistory {
            saved: if is_ours { history.saved.max(top) } else { history.saved },
            seen: history.seen.max(top),
        }
    }

    /// The version whose value this federator has, if that may be written.
    pub fn own_marks(&self) -> Vec<Mark> {
        match self.supply {
            Supply::Nothing => Vec::new(),
            Supply::Taken(write) => {
                // If its mark has gone, a removal may have come and been forgotten.
                let current =
                    self.versions.stores.iter().filter(|store| store.knowledge.is_current());
                let mut stored = current.flat_map(|store| store.marks_of(self.versions.subject));
                let stands = stored.any(|own| {
                    write.marks.iter().any(|mark| mark.generation == own.mark.generation)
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

    /// `None` if another federator's files are newer.
    fn file_version(&self, secret: &FileSecret, history: FileHistory) -> Option<Generation> {
        let FileHistory { saved, seen } = self.learn(secret, history);
        let version = match self.top_file_version(secret) {
            Some((top, true)) if top >= seen => top,
            _ if saved < seen => return None,
            Some((top, _)) => saved.max(top.next()),
            None => saved,
        };
        // A file wins over whatever was written through the API.
        let of_users = self.versions.stored().filter(|own| !is_of_a_file(&own.mark));
        Some(of_users.map(|own| own.mark.generation.next()).fold(version, Generation::max))
    }

    /// The highest version that a file has given, and whether its values are those of our files.
    fn top_file_version(&self, secret: &FileSecret) -> Option<(Generation, bool)> {
        let of_files = || self.versions.stored().filter(|own| is_of_a_file(&own.mark));
        let top = of_files().map(|own| own.mark.generation).max()?;
        let mut at_top = of_files().filter(|own| own.mark.generation == top);
        Some((top, at_top.all(|own| self.is_ours(secret, own))))
    }

    fn is_ours(&self, secret: &FileSecret, stored: &StoredMark) -> bool {
        let own = self.fingerprints(secret, &stored.location.backend, stored.mark.generation);
        let mut writes = own.into_iter().map(SecretWrite::SetFromFile);
        writes.any(|write| stored.mark.secret_write() == Some(write))
    }

    /// A stored format. Without the key they reveal nothing, not even that two values are equal.
    fn fingerprints(&self, secret: &FileSecret, backend: &str, version: Generation) -> Vec<u64> {
        let value = HEXLOWER.encode(secret.value_for(backend).sha256());
        let Generation { millis, write } = version;
        let (namespace, subject) = (self.namespace, self.versions.subject);
        self.keys.fingerprints(&format!(
            "value:{namespace}/{subject}/{backend}/{millis}-{write:08x}/{value}"
        ))
    }

    fn has_newer_file(&self, store: &SecretStore, own: &[Mark]) -> bool {
        let Supply::File(secret, _) = self.supply else { return false };
        let has_ours =
            || self.versions.taken(store).is_some_and(|taken| self.is_ours(secret, taken));
        own.is_empty() && !store.knowledge.is_unread() && !has_ours()
    }

    /// Whether the backend says that it has a later value than our file, in a mark that no key of
    /// ours has signed. If this federator's key is wrong, writing would roll the secret back.
    fn has_later_unverified(&self, store: &SecretStore, own: &[Mark]) -> bool {
        let Some(claimed) = store.names.unverified.get(self.versions.subject) else { return false };
        matches!(self.supply, Supply::File(..)) && own.iter().all(|mark| mark.generation < *claimed)
    }

    /// The mark that writing our value to a backend would leave. `None` if it is not the latest.
    fn mark_for(&self, versions: Versions<'_>, store: &SecretStore) -> Option<Mark> {
        let backend = &store.at.backend;
        let latest = versions.latest(backend)?.generation;
        let mut mark = versions
            .own
            .iter()
            .find(|own| own.generation == latest && own.reaches(backend))?
            .clone();
        if let Supply::File(secret, _) = self.supply
            && let Some(fingerprint) = self.fingerprints(secret, backend, latest).first()
        {
            mark = mark.with_secret_write(SecretWrite::SetFromFile(*fingerprint));
        }
        Some(mark)
    }

    fn catch_up(&self, versions: Versions<'_>, store: &SecretStore) -> Drift {
        let backend = &store.at.backend;
        let is_strange = store.marks_of(versions.subject).is_empty();
        // A listing that has lost a backend's marks may hide a later value.
        let must_spare =
            |write: &TakenWrite| !write.overwrites || write.caught_up.contains(backend);
        let only_creates =
            matches!(self.supply, Supply::Taken(write) if is_strange && must_spare(write));
        let is_futile = only_creates && self.unlisted.contains(backend);
        match self.mark_for(versions, store).filter(|_| !is_futile) {
            Some(mark) => {
                let action =
                    if only_creates { Action::CreateSecret(mark) } else { Action::PutSecret(mark) };
                let repair = action.on(backend);
                self.old(
                    store,
                    "has missed a write, and is given it as soon as it answers",
                    Some(repair),
                )
            }
            None => self.old(store, NO_VALUE, None),
        }
    }

    fn removal(&self, versions: Versions<'_>, store: &SecretStore) -> Drift {
        let backend = &store.at.backend;
        let repair =
            versions.latest(backend).map(|mark| Action::DeleteSecret(mark.clone()).on(backend));
        self.old(store, "was removed, and is deleted here after sync.settle", repair)
    }

    /// Signs its marks with the first key, and drops those that this has replaced.
    fn mark_upkeep(&self, versions: Versions<'_>, store: &SecretStore) -> Vec<Drift> {
        let backend = &store.at.backend;
        let marks = store.marks_of(versions.subject);
        let is_doubled = |own: &&StoredMark| {
            marks.iter().any(|other| {
                other.mark.generation == own.mark.generation && other.mark.replaces(&own.mark)
            })
        };
        let mut drift =
            deletions(marks.iter().filter(is_doubled), |secret| Action::DropMark { secret });
        let own_mark = self.mark_for(versions, store);
        for stored in marks.iter().filter(|own| !own.key.is_first && !is_doubled(own)) {
            let mut successor = stored.mark.successor();
            if let Supply::File(..) = self.supply {
                // Its fingerprint needs the first key too, and only the value gives that.
                let of_file =
                    own_mark.as_ref().filter(|mark| mark.generation == successor.generation);
                let Some(write) = of_file.and_then(Mark::secret_write) else { continue };
                successor = successor.with_secret_write(write);
            }
            drift.push(Drift::upkeep(Action::ResignMark(successor).on(backend)));
        }
        drift
    }

    /// Someone may have deleted a file's secret on the backend, and left its mark.
    fn refill(&self, versions: Versions<'_>, store: &SecretStore) -> Option<Drift> {
        let backend = &store.at.backend;
        let may_lack = matches!(self.supply, Supply::File(..))
            && !versions.is_listed(store)
            && !self.unlisted.contains(backend);
        let mark = self.mark_for(versions, store).filter(|_| may_lack)?;
        Some(Drift::upkeep(Action::CreateSecret(mark).on(backend)))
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
const NO_VALUE: &str = "has missed a write, whose value this federator does not have; write it again with `faas-federated secret set`";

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
