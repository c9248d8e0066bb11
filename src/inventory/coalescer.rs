//! Where callers ask for a read, and share the next round with all who asked before it began.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The namespaces to read. Every round also reads which ones there are, and any that are new.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReadScope {
    All,
    Some(BTreeSet<Arc<str>>),
}

impl ReadScope {
    pub const NAMES_ONLY: Self = Self::Some(BTreeSet::new());

    pub fn of(namespace: &Arc<str>) -> Self {
        Self::Some([namespace.clone()].into())
    }

    pub fn has(&self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Some(namespaces) => namespaces.contains(namespace),
        }
    }

    fn widen(&mut self, other: &Self) {
        const MAX_NAMED: usize = 256;
        match (&mut *self, other) {
            (Self::Some(own), Self::Some(other)) if own.len() < MAX_NAMED => {
                own.extend(other.iter().cloned())
            }
            _ => *self = Self::All,
        }
    }
}

#[derive(Default)]
pub struct ReadCoalescer {
    requests: Mutex<Requests>,
    requested: Notify,
    ended: Notify,
}

#[derive(Default)]
struct Requests {
    scope: Option<ReadScope>,
    rounds_begun: u64,
    rounds_ended: u64,
}

/// The number of a round.
#[derive(Clone, Copy)]
pub struct Round(u64);

impl ReadCoalescer {
    pub fn request(&self, scope: &ReadScope) -> Round {
        let mut requests = self.requests.lock();
        requests.scope.get_or_insert(ReadScope::NAMES_ONLY).widen(scope);
        self.requested.notify_one();
        Round(requests.rounds_begun + 1)
    }

    pub async fn wait(&self, Round(round): Round) {
        loop {
            let ended = self.ended.notified();
            if self.requests.lock().rounds_ended >= round {
                return;
            }
            ended.await;
        }
    }

    /// Waits until someone has asked.
    pub async fn requested(&self) {
        while self.requests.lock().scope.is_none() {
            self.requested.notified().await;
        }
    }

    /// Begins the round of all who have asked.
    pub fn begin(&self) -> (ReadScope, Round) {
        let mut requests = self.requests.lock();
        requests.rounds_begun += 1;
        (requests.scope.take().unwrap_or(ReadScope::NAMES_ONLY), Round(requests.rounds_begun))
    }

    pub fn end(&self, Round(round): Round) {
        self.requests.lock().rounds_ended = round;
        self.ended.notify_waiters();
    }
}
