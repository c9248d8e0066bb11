//! Keeps this process's own writes of one function from racing each other.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::openfaas::FunctionId;

/// One lock for each function or secret that is being written. A lock exists only while a write
/// holds it or waits for it. Other federators know nothing of these locks.
#[derive(Default)]
pub struct Locks(Mutex<BTreeMap<FunctionId, Weak<AsyncMutex<()>>>>);

impl Locks {
    pub async fn lock(&self, id: &FunctionId) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.0.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(id).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(id.clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    /// Whether a write holds the lock, or is waiting for it.
    pub fn is_held(&self, id: &FunctionId) -> bool {
        self.0.lock().get(id).is_some_and(|lock| lock.strong_count() > 0)
    }
}
