//! What the backends show of one function, before any decision.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{BackendNamespace, Instance, Tombstone};
use crate::config::BackendName;
use crate::openfaas::FunctionId;

#[derive(Clone, Debug)]
pub struct Observations {
    pub id: FunctionId,
    /// The copies in each slot that it may own.
    pub slots: Vec<Vec<Arc<Instance>>>,
    /// The secrets beside those copies that use any, where they are known.
    pub secrets: BTreeMap<BackendName, Arc<Secrets>>,
    pub tombstones: Vec<StoredTombstone>,
}

/// The names of a namespace's secrets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Secrets {
    pub of_users: BTreeSet<String>,
    pub tombstones: BTreeSet<Tombstone>,
}

/// A tombstone on one backend.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredTombstone {
    pub location: BackendNamespace,
    pub tombstone: Tombstone,
}
