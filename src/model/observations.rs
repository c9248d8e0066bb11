//! What the backends show of one function, before any decision.

use std::sync::Arc;

use super::{Instance, Mark, StoredMark};
use crate::openfaas::FunctionId;

/// The copies and marks under one function's names. The inventory's index collects them, and
/// `policy::derive` turns them into a [`Function`](super::Function).
#[derive(Clone, Debug)]
pub struct Observations {
    pub id: FunctionId,
    /// The copies in each slot that may be the function's. Some may turn out to be another's.
    pub slots: Vec<Vec<Arc<Instance>>>,
    pub marks: Vec<StoredMark>,
    /// Marks that this federator has just decided on. They hold before any backend has them.
    pub decided: Vec<Mark>,
}
