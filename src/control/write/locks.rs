//! Keeps this process's own writes of one function from racing each other.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Mutex as Turns, OwnedMutexGuard};

use crate::openfaas::FunctionId;

#[derive(Default)]
pub struct Locks(Mutex<BTreeMap<FunctionId, Weak<Turns<()>>>>);

impl Locks {
    pub async fn lock(&self, id: &FunctionId) -> OwnedMutexGuard<()> {
        let turns = {
            let mut locks = self.0.lock();
            locks.retain(|_, turns| turns.strong_count() > 0);
            let turns = locks.get(id).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(id.clone(), Arc::downgrade(&turns));
            turns
        };
        turns.lock_owned().await
    }

    pub fn is_held(&self, id: &FunctionId) -> bool {
        self.0.lock().get(id).is_some_and(|turns| turns.strong_count() > 0)
    }
}
