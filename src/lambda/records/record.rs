//! The kinds of record. They are stored as JSON, in a format that `docs/contributing/formats.md` defines.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::lambda::envelope::Binary;
use crate::openfaas::annotation::{self, UPDATE_FAILED};
use crate::openfaas::{Deployment, FunctionId, FunctionStatus, Namespace};
use crate::provider::Listed;

/// The longest wait before a failed job is tried again.
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(60 * 60);

/// One item of the table. It has no `Debug`, so that a secret cannot reach a log.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Namespace(Namespace),
    Function(Box<FunctionRecord>),
    Secret { namespace: String, name: String, value: Binary },
    Removal(Removal),
    Lease(Lease),
}

/// A deployed function: what its last deploy asks for, and the version that takes its calls.
#[derive(Clone, Serialize, Deserialize)]
pub struct FunctionRecord {
    pub deployment: Deployment,
    /// A random number that tells this deploy from every other, even from one of the same request.
    pub deploy_id: u64,
    pub created_at: Timestamp,
    /// `None` until a version has started. During an update, it is the version of an earlier deploy.
    pub live: Option<Live>,
    /// Why the last deploy has not become live, if it has been tried.
    pub failure: Option<Failure>,
}

/// The Lambda version that takes a function's calls.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub version: u64,
    /// The deploy that the version was made of.
    pub deploy_id: u64,
    /// The names of the secrets that this deploy uses.
    pub secrets: Vec<String>,
    pub timeout_seconds: u64,
    /// `false` while Lambda has put the version to rest, and refuses its calls.
    pub is_active: bool,
    pub pinged_at: Timestamp,
}

/// A function that clients no longer see, and that is still to be deleted from Lambda.
#[derive(Clone, Serialize, Deserialize)]
pub struct Removal {
    pub namespace: String,
    pub name: String,
    pub failure: Option<Failure>,
}

/// A job that has failed, and will be tried again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub cause: String,
    pub attempts: u32,
    pub retry_at: Timestamp,
}

/// The right to write to Lambda. Its holder renews it by raising `renewals`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// The random number that a replica draws when it starts.
    pub holder: u64,
    pub renewals: u64,
}

/// Which record an item holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Namespace(String),
    Function(FunctionId),
    Secret(FunctionId),
    Removal(FunctionId),
    Lease,
}

/// One change to the table.
#[derive(Clone)]
pub enum Edit {
    Put(Record),
    Delete(Key),
}

impl Record {
    pub fn key(&self) -> Key {
        match self {
            Self::Namespace(namespace) => Key::Namespace(namespace.name.clone()),
            Self::Function(function) => Key::Function(function.deployment.id()),
            Self::Secret { namespace, name, .. } => {
                Key::Secret(FunctionId::new(namespace.as_str(), name.as_str()))
            }
            Self::Removal(removal) => Key::Removal(removal.id()),
            Self::Lease(_) => Key::Lease,
        }
    }
}

impl Edit {
    pub fn put_function(function: FunctionRecord) -> Self {
        Self::Put(Record::Function(Box::new(function)))
    }

    /// Hides a function from clients, and leaves a note to delete it from Lambda.
    pub fn remove_function(id: &FunctionId) -> [Self; 2] {
        let (namespace, name) = (id.namespace.to_string(), id.name.to_string());
        let removal = Removal { namespace, name, failure: None };
        [Self::Delete(Key::Function(id.clone())), Self::Put(Record::Removal(removal))]
    }

    pub fn key(&self) -> Key {
        match self {
            Self::Put(record) => record.key(),
            Self::Delete(key) => key.clone(),
        }
    }
}

impl FunctionRecord {
    /// Whether the last deploy takes the calls.
    pub fn is_rolled_out(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.deploy_id == self.deploy_id)
    }
}

impl Listed for FunctionRecord {
    /// Lambda scales by itself, so a function always has one replica.
    fn status(&self) -> FunctionStatus {
        let mut status = FunctionStatus::of(&self.deployment, self.created_at);
        status.replicas = 1;
        status.available_replicas = self.live.as_ref().is_some_and(|live| live.is_active).into();
        let update = match &self.failure {
            Some(failure) => Some(format!("{UPDATE_FAILED}{}", failure.cause)),
            None if self.is_rolled_out() => None,
            None => Some("starting".to_owned()),
        };
        status.annotations.remove(annotation::UPDATE);
        status.annotations.extend(update.map(|text| (annotation::UPDATE.to_owned(), text)));
        status
    }
}

impl Removal {
    pub fn id(&self) -> FunctionId {
        FunctionId::new(self.namespace.as_str(), self.name.as_str())
    }
}

impl Failure {
    /// The wait before the next attempt starts at `first_wait`, and doubles with each failure.
    pub fn after(earlier: Option<&Self>, cause: String, first_wait: Duration) -> Self {
        let failed_before = earlier.map_or(0, |failure| failure.attempts);
        let wait = first_wait.saturating_mul(2u32.saturating_pow(failed_before));
        let retry_at = Timestamp::now() + wait.min(LONGEST_RETRY_WAIT);
        Self { cause, attempts: failed_before.saturating_add(1), retry_at }
    }
}

impl Key {
    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.split('/').collect();
        match parts[..] {
            ["namespace", name] => Some(Self::Namespace(name.to_owned())),
            ["function", namespace, name] => Some(Self::Function(FunctionId::new(namespace, name))),
            ["secret", namespace, name] => Some(Self::Secret(FunctionId::new(namespace, name))),
            ["removal", namespace, name] => Some(Self::Removal(FunctionId::new(namespace, name))),
            ["lease"] => Some(Self::Lease),
            _ => None,
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace(name) => write!(formatter, "namespace/{name}"),
            Self::Function(id) => write!(formatter, "function/{}/{}", id.namespace, id.name),
            Self::Secret(id) => write!(formatter, "secret/{}/{}", id.namespace, id.name),
            Self::Removal(id) => write!(formatter, "removal/{}/{}", id.namespace, id.name),
            Self::Lease => formatter.write_str("lease"),
        }
    }
}
