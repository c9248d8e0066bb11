//! A user's write of a secret: a mark that it has begun, the value, and the mark of its version.

use futures_util::future::{join_all, try_join_all};

use super::{BackendResults, Writer};
use crate::backend::BackendError;
use crate::config::{BackendName, User};
use crate::inventory::Reading;
use crate::model::{
    BackendNamespace, Fact, Generation, Mark, SecretStore, SecretWrite, StoredMark,
};
use crate::openfaas::name::{listed, quoted};
use crate::openfaas::{FunctionId, Secret};
use crate::policy::converge::secrets::TakenWrite;
use crate::policy::secrets::Versions;

/// What a user asks to have done to a secret. The API takes this from the request's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretChange {
    Create,
    Update,
    Delete,
}

/// Why a user's write of a secret failed. Some backends may have taken the write even so.
#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("the secret {} is kept from a file, by `secrets` in the routing file; change it there", quoted(&.0.name))]
    FromFile(FunctionId),
    #[error("none of these takes secrets: {0}")]
    Unsupported(String),
    #[error("secret {} is not found", quoted(&.0.name))]
    NotFound(FunctionId),
    #[error("secret {} already exists", quoted(&.0.name))]
    Exists(FunctionId),
    #[error(
        "secret {} already exists on {holders}, and was left as it is there. To replace it, run \
         `faas-federated secret set {} --namespace {} < FILE`\n{results}",
        quoted(&.id.name),
        .id.name,
        .id.namespace
    )]
    ExistsOnSome { id: FunctionId, holders: String, results: BackendResults },
    #[error(transparent)]
    Backends(#[from] BackendResults),
}

/// The marks which say that a write has begun, and where they go. If the federator dies while the
/// backends take the value, only these show that the backends may differ.
struct Begun {
    marks: Vec<Mark>,
    stores: Vec<BackendNamespace>,
}

impl Begun {
    fn of(version: &[Mark], stores: &[&SecretStore]) -> Self {
        let begun = |mark: &Mark| mark.clone().with_secret_write(SecretWrite::Begun);
        Self {
            marks: version.iter().map(begun).collect(),
            stores: stores.iter().map(|store| store.at.clone()).collect(),
        }
    }
}

/// What the lock and the queue of repairs know a secret by. No function can have such a name.
pub(super) fn key_of(namespace: &str, subject: &str) -> FunctionId {
    FunctionId::new(namespace, format!("secret/{subject}"))
}

impl Writer {
    /// `asked` are the backends that the request reaches. Returns the backends that took the write.
    pub async fn write_secret(
        &self,
        reading: &Reading,
        (user, asked): (&User, &[BackendName]),
        id: &FunctionId,
        (change, secret): (SecretChange, Secret),
    ) -> Result<Vec<BackendName>, SecretError> {
        if reading.config().secrets.contains_key(id) {
            return Err(SecretError::FromFile(id.clone()));
        }
        let subject = Mark::secret_subject(&id.name);
        let _lock = self.locks.lock(&key_of(&id.namespace, &subject)).await;
        let limit = (reading.config().timeouts.control, "timeouts.control");
        let is_asked = |name: &str| asked.iter().any(|backend| **backend == *name);
        let stores = reading.read_secrets(&id.namespace, is_asked, limit).await;
        let versions =
            Versions { subject: &subject, name: Some(&id.name), stores: &stores, supplied: &[] };
        let mut results = BackendResults::default();
        let mut read = Vec::new();
        for store in &stores {
            match store.knowledge.absence() {
                Some(cause) => {
                    results.failed(&store.at.backend, reading.silence(&store.at.backend, cause))
                }
                None => read.push(store),
            }
        }
        if stores.is_empty() {
            return Err(SecretError::Unsupported(listed(asked)));
        }
        if change == SecretChange::Create && read.iter().any(|store| versions.is_listed(store)) {
            return Err(SecretError::Exists(id.clone()));
        }

        let marks = self.version(reading, versions, id, change, asked);
        let begun = Begun::of(&marks, &read);
        self.store_marks(reading, &begun.stores, &begun.marks, "begun").await;
        let attempts: Vec<_> =
            read.iter().map(|store| attempt(reading, store, change, &secret)).collect();
        let answers = join_all(attempts).await;
        let is_nowhere =
            read.len() == stores.len() && answers.iter().all(|answer| matches!(answer, Ok(false)));
        let has_marks =
            versions.stored().any(|stored| stored.mark.secret_write() != Some(SecretWrite::Unset));
        if is_nowhere
            && (change == SecretChange::Update || (change == SecretChange::Delete && !has_marks))
        {
            self.end_write(reading, &begun).await;
            return Err(SecretError::NotFound(id.clone()));
        }
        let mut holders = Vec::new();
        let mut done = Vec::new();
        for (store, answer) in read.into_iter().zip(answers) {
            let at = &store.at;
            let result = match (change, answer) {
                (SecretChange::Create, Ok(false)) => {
                    holders.push(at.backend.clone());
                    continue;
                }
                // Other backends may have the secret, so a backend that lacks it is given it.
                (SecretChange::Update, Ok(false)) => match reading.client(&at.backend) {
                    Ok(client) => client.put_secret(at, &secret, false).await,
                    Err(error) => Err(error),
                },
                (_, result) => result.map(drop),
            };
            let has_taken = result.as_ref().err().is_none_or(BackendError::is_partial);
            if has_taken {
                done.push(store);
            }
            let what = if change == SecretChange::Delete { "removed" } else { "stored" };
            results.note(at, result, what);
            self.inventory.refresh(at);
        }

        let records: Vec<_> =
            done.iter().map(|store| self.record_version(reading, store, &marks)).collect();
        let was_recorded = join_all(records).await.iter().any(Result::is_ok);
        let has_changed_nothing =
            done.is_empty() && !results.errors().any(|(_, error)| error.may_have_landed());
        if was_recorded || has_changed_nothing {
            self.end_write(reading, &begun).await;
        }
        if !done.is_empty() {
            match change {
                SecretChange::Delete => self.secret_values.forget(id),
                _ => {
                    let write = TakenWrite {
                        marks,
                        overwrites: change == SecretChange::Update,
                        was_recorded,
                        caught_up: Default::default(),
                    };
                    self.secret_values.keep(id, &user.name, secret, write);
                }
            }
        }
        if is_nowhere && change == SecretChange::Delete {
            return Err(SecretError::NotFound(id.clone()));
        }
        if !holders.is_empty() {
            return Err(SecretError::ExistsOnSome {
                id: id.clone(),
                holders: listed(holders),
                results,
            });
        }
        Ok(results.into_result()?)
    }

    /// Deletes the marks which say that a write has begun. The reconciler drops any that stay.
    async fn end_write(&self, reading: &Reading, begun: &Begun) {
        let sign = |at| {
            begun.marks.iter().filter_map(move |mark| StoredMark::sign(mark, at, &reading.keys))
        };
        let stored: Vec<StoredMark> = begun.stores.iter().flat_map(sign).collect();
        join_all(stored.iter().map(|stored| self.delete_mark(reading, stored)).collect::<Vec<_>>())
            .await;
    }

    /// The mark of a new version, which is about the backends that the write could `reach`.
    fn version(
        &self,
        reading: &Reading,
        versions: Versions<'_>,
        id: &FunctionId,
        change: SecretChange,
        reach: &[BackendName],
    ) -> Vec<Mark> {
        let others = reading.evidence().secret_stores(&id.namespace);
        let highest = versions.highest().max(Versions { stores: &others, ..versions }.highest());
        let generation = Generation::after(highest, self.inventory.now_millis(), fastrand::u32(..));
        let write =
            if change == SecretChange::Delete { SecretWrite::Unset } else { SecretWrite::Set };
        let mark = Mark::new(Fact::secret(versions.subject, write), generation);
        let reaches_all = reach.len() >= reading.config().backends.len();
        if reaches_all { vec![mark] } else { mark.limited_to(reach) }
    }

    /// Marks a backend as having taken a write. `store` must have been read before that write.
    pub(super) async fn record_version(
        &self,
        reading: &Reading,
        store: &SecretStore,
        marks: &[Mark],
    ) -> Result<(), BackendError> {
        let Some(first) = marks.first() else { return Ok(()) };
        let writes: Vec<_> =
            marks.iter().map(|mark| self.write_mark(reading, &store.at, mark)).collect();
        try_join_all(writes).await?;
        for earlier in store.marks_of(first.subject()) {
            if marks.iter().any(|mark| mark.replaces(&earlier.mark)) {
                self.delete_mark(reading, earlier).await?;
            }
        }
        Ok(())
    }
}

/// Makes the change on one backend. Returns `false` if a create finds that the secret exists, or if
/// an update or a deletion finds that it does not.
async fn attempt(
    reading: &Reading,
    store: &SecretStore,
    change: SecretChange,
    secret: &Secret,
) -> Result<bool, BackendError> {
    let at = &store.at;
    let client = reading.client(&at.backend)?;
    // faas-netes lists only the secrets that it has made, so only its answer proves anything.
    // faasd lists them all, and its writes never refuse.
    let is_absent = reading.snapshot.backends.capabilities(&at.backend).lists_every_secret
        && !store.names.listed.contains(&secret.name);
    match change {
        SecretChange::Create => client.create_secret(at, secret).await,
        _ if is_absent => Ok(false),
        SecretChange::Update => client.update_secret(at, secret).await,
        SecretChange::Delete => client.delete_secret(at, &secret.name).await,
    }
}
