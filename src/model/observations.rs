//! What the backends show of one function, before any decision.

use std::sync::Arc;

use super::{Instance, Mark, StoredMark};
use crate::openfaas::FunctionId;

#[derive(Clone, Debug)]
pub struct Observations {
    pub id: FunctionId,
    /// The copies in each slot that it may own.
    pub slots: Vec<Vec<Arc<Instance>>>,
    pub marks: Vec<StoredMark>,
    /// Marks that this federator has just decided on. They hold before any backend has them.
    pub decided: Vec<Mark>,
}
