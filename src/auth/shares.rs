//! A bounded pool in which each user has a share that no other can take.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Permits for one kind of work, shared out by holder. Each holder has some permits reserved, and
/// competes with the other holders for a common rest.
///
/// For example, in `SharedPool::new(5, 2)` one holder can take 5 permits: its 2 and the 3 common
/// ones. Every other holder can then still take 2.
pub struct SharedPool {
    reserved: usize,
    common: Arc<Semaphore>,
    /// A holder's entry lasts as long as its permits do.
    shares: Mutex<HashMap<Arc<str>, Weak<Semaphore>>>,
}

impl SharedPool {
    /// One holder may take `most` permits, of which `reserved` are kept for that holder alone.
    pub fn new(most: usize, reserved: usize) -> Self {
        Self {
            reserved,
            common: Arc::new(Semaphore::new(most.saturating_sub(reserved))),
            shares: Mutex::default(),
        }
    }

    pub fn try_acquire(&self, holder: &Arc<str>) -> Option<OwnedSemaphorePermit> {
        let from_share = self.share_of(holder).try_acquire_owned();
        from_share.or_else(|_| self.common.clone().try_acquire_owned()).ok()
    }

    pub async fn acquire(&self, holder: &Arc<str>) -> Option<OwnedSemaphorePermit> {
        tokio::select! {
            biased;
            permit = self.share_of(holder).acquire_owned() => permit.ok(),
            permit = self.common.clone().acquire_owned() => permit.ok(),
        }
    }

    fn share_of(&self, holder: &Arc<str>) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        if let Some(share) = shares.get(holder).and_then(Weak::upgrade) {
            return share;
        }
        shares.retain(|_, share| share.strong_count() > 0);
        let share = Arc::new(Semaphore::new(self.reserved));
        shares.insert(holder.clone(), Arc::downgrade(&share));
        share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_holder_cannot_take_anothers_share() {
        let pool = SharedPool::new(5, 2);
        let take_all =
            |name: &str| Vec::from_iter(std::iter::from_fn(|| pool.try_acquire(&name.into())));
        let greedy = take_all("greedy");
        assert_eq!((greedy.len(), take_all("other").len()), (5, 2));
        drop(greedy);
        assert_eq!(take_all("other").len(), 5);
    }
}
