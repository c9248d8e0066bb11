//! What the backends show of one function, before any decision.

use std::sync::Arc;

use super::{Instance, StoredMark};
use crate::openfaas::FunctionId;

#[derive(Clone, Debug)]
pub struct Observations {
    pub id: FunctionId,
    /// The copies in each slot that it may own.
    pub slots: Vec<Vec<Arc<Instance>>>,
    pub marks: Vec<StoredMark>,
}
