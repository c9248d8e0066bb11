//! What the backends show of one function, before any decision.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Instance, StoredMark};
use crate::config::BackendName;
use crate::openfaas::FunctionId;

#[derive(Clone, Debug)]
pub struct Observations {
    pub id: FunctionId,
    /// The copies in each slot that it may own.
    pub slots: Vec<Vec<Arc<Instance>>>,
    /// The secrets beside those copies that use any, where they have been listed.
    pub secrets: BTreeMap<BackendName, Arc<SecretNames>>,
    pub marks: Vec<StoredMark>,
}

/// The users' secrets in one namespace of a backend.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SecretNames {
    pub listed: BTreeSet<String>,
    /// Those that it has listed before, and no longer does.
    pub dropped: BTreeSet<String>,
}
