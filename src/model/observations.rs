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

impl Observations {
    /// Takes out the copies that `goes` picks.
    pub fn remove(&mut self, goes: impl Fn(&Instance) -> bool) {
        for copies in &mut self.slots {
            copies.retain(|copy| !goes(copy));
        }
    }

    /// Adds a copy to its slot, in place of any copy on the same backend.
    pub fn put(&mut self, copy: Instance) {
        let is_its_slot = |copies: &&mut Vec<Arc<Instance>>| {
            copies.first().is_some_and(|first| first.name == copy.name)
        };
        if let Some(copies) = self.slots.iter_mut().find(is_its_slot) {
            copies.retain(|other| other.backend() != copy.backend());
            copies.push(Arc::new(copy));
        } else {
            self.slots.push(vec![Arc::new(copy)]);
        }
    }
}
