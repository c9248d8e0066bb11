//! Where callers ask for a read, and share the next round with all who asked before it began.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The namespaces to read. Every round also reads which ones there are, and any that are new.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    Some(BTreeSet<Arc<str>>),
}

impl Scope {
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
pub struct Desk {
    asked: Mutex<Asked>,
    bell: Notify,
    ended: Notify,
}

#[derive(Default)]
struct Asked {
    scope: Option<Scope>,
    rounds_begun: u64,
    rounds_ended: u64,
}

/// The number of a round.
#[derive(Clone, Copy)]
pub struct Ticket(u64);

impl Desk {
    pub fn ask(&self, scope: &Scope) -> Ticket {
        let mut asked = self.asked.lock();
        asked.scope.get_or_insert(Scope::NAMES_ONLY).widen(scope);
        self.bell.notify_one();
        Ticket(asked.rounds_begun + 1)
    }

    pub async fn wait(&self, Ticket(round): Ticket) {
        loop {
            let ended = self.ended.notified();
            if self.asked.lock().rounds_ended >= round {
                return;
            }
            ended.await;
        }
    }

    /// Waits until someone has asked.
    pub async fn asked(&self) {
        while self.asked.lock().scope.is_none() {
            self.bell.notified().await;
        }
    }

    /// Begins the round of all who have asked.
    pub fn begin(&self) -> (Scope, Ticket) {
        let mut asked = self.asked.lock();
        asked.rounds_begun += 1;
        (asked.scope.take().unwrap_or(Scope::NAMES_ONLY), Ticket(asked.rounds_begun))
    }

    pub fn end(&self, Ticket(round): Ticket) {
        self.asked.lock().rounds_ended = round;
        self.ended.notify_waiters();
    }
}
