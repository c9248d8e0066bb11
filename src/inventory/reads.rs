//! Reads on demand: for listings, for writes, and for names that are not known yet.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::{Inventory, ReadScope, Reading};
use crate::model::{BackendNamespace, BackendState, Function};
use crate::openfaas::FunctionId;
use crate::policy::derive::derive;

/// How long a backend that is known to be silent gets to show that it is back.
const GRACE: Duration = Duration::from_millis(100);
/// Look-ups rest between rounds for this many times as long as the last one took, within limits.
const REST_FACTOR: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(200);
const LONGEST_REST: Duration = Duration::from_secs(1);

impl Inventory {
    /// The view after a round that began no sooner than now. In it, a backend that has not
    /// answered within `limit` is silent.
    pub async fn read(&self, scope: &ReadScope, limit: Duration) -> Reading {
        let before = self.current();
        let pollers = self.pollers.load_full();
        let reads = pollers.iter().filter_map(|(name, poller)| {
            let backend = before
                .snapshot
                .backends
                .get(name)
                .filter(|backend| is_concerned(backend, scope))?;
            let limit = if is_known_silent(backend, scope) { GRACE.min(limit) } else { limit };
            let round = poller.reads.request(scope);
            Some(async move {
                let ended = poller.stop.run_until_cancelled(poller.reads.wait(round));
                timeout(limit, ended).await.is_err().then_some(name)
            })
        });
        let late = join_all(reads).await.into_iter().flatten();
        let unanswered = late.map(|name| (name.clone(), "it did not answer in time".into()));
        Reading { view: self.current(), unanswered: unanswered.collect() }
    }

    /// Fresh evidence about one function. Our own writes count only while a read could lag them.
    pub async fn reread(&self, id: &FunctionId) -> (Reading, Option<Function>) {
        let config = self.current().snapshot.config.clone();
        let doubt_before = Instant::now().checked_sub(config.sync.interval);
        let limit = config.timeouts.list.max(config.sync.interval / 2);
        let reading = self.read(&ReadScope::of(&id.namespace), limit).await;
        let function = derive(reading.config(), self.store.observations(id, doubt_before));
        (reading, function)
    }

    /// Waits for the next look-up, which all who need one share.
    pub async fn look_up(&self, namespaces: impl Iterator<Item = &str>) {
        let known = self.current().snapshot.namespaces.clone();
        let scope =
            ReadScope::Some(namespaces.filter_map(|name| known.get(name).cloned()).collect());
        self.stop.run_until_cancelled(self.look_ups.wait(self.look_ups.request(&scope))).await;
    }

    /// Asks for a look-up without waiting for it.
    pub fn request_look_up(&self, namespace: &Arc<str>) {
        self.look_ups.request(&ReadScope::of(namespace));
    }

    /// Has one backend read again soon, because we have changed it.
    pub fn refresh(&self, at: &BackendNamespace) {
        if let Some(poller) = self.pollers.load().get(&at.backend) {
            poller.reads.request(&ReadScope::of(&at.namespace));
        }
    }

    /// Anyone can call an unknown name, so those reads are paced.
    pub(super) async fn serve_look_ups(self: Arc<Self>) {
        loop {
            self.look_ups.requested().await;
            let (scope, round) = self.look_ups.begin();
            let (started, limit) = (Instant::now(), self.current().config().timeouts.list);
            self.read(&scope, limit).await;
            self.look_ups.end(round);
            sleep((started.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST)).await;
        }
    }
}

fn is_concerned(backend: &BackendState, scope: &ReadScope) -> bool {
    match scope {
        ReadScope::Some(namespaces) if !namespaces.is_empty() => {
            namespaces.iter().any(|name| backend.may_serve(name))
        }
        _ => true,
    }
}

fn is_known_silent(backend: &BackendState, scope: &ReadScope) -> bool {
    let mut namespaces =
        backend.namespaces.iter().flatten().filter(|(name, _)| scope.has(name)).peekable();
    let all_fail = namespaces.peek().is_some()
        && namespaces.all(|(_, state)| state.was_tried && state.silence.is_some());
    backend.tried && (backend.silence.is_some() || all_fail)
}
