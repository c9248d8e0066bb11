//! Reads on demand: for listings, for writes, and for names that are not known yet.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::{Inventory, Scope, View};
use crate::model::{Location, Site};
use crate::openfaas::FunctionId;
use crate::policy::judge;

/// How long a backend that is known to be silent gets to show that it is back.
const GRACE: Duration = Duration::from_millis(100);
/// Look-ups rest between rounds for this many times as long as the last one took, within limits.
const REST_FACTOR: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_millis(200);
const LONGEST_REST: Duration = Duration::from_secs(1);

impl Inventory {
    /// The view after a round that began no sooner than now. In it, a backend that has not
    /// answered within `patience` is silent.
    pub async fn read(&self, scope: &Scope, patience: Duration) -> View {
        let before = self.current();
        let reads = before.pollers.iter().filter_map(|(name, poller)| {
            let site = before.snapshot.sites.get(name).filter(|site| is_concerned(site, scope))?;
            let patience =
                if is_known_silent(site, scope) { GRACE.min(patience) } else { patience };
            let ticket = poller.desk.ask(scope);
            Some(async move {
                let ended = poller.stop.run_until_cancelled(poller.desk.wait(ticket));
                timeout(patience, ended).await.is_err().then_some(name)
            })
        });
        let late = join_all(reads).await;
        let mut view = View::clone(&self.view.load());
        for name in late.into_iter().flatten() {
            if let Some(site) = view.snapshot.sites.get_mut(name) {
                site.silence.get_or_insert_with(|| "it did not answer in time".into());
            }
        }
        view
    }

    /// Fresh evidence about one function. Our own writes count only while a read could lag them.
    pub async fn reread(&self, id: &FunctionId) -> View {
        let config = self.current().snapshot.config.clone();
        let doubt_before = Instant::now().checked_sub(config.sync.interval);
        let mut view = self
            .read(&Scope::of(&id.namespace), config.timeouts.list.max(config.sync.interval / 2))
            .await;
        let family = self.ledger.lock().family(id, doubt_before);
        let function = judge::judge(view.config(), family);
        view.snapshot.set(id.clone(), function, false);
        view
    }

    /// Waits for the next look-up, which all who need one share.
    pub async fn look_up(&self, namespaces: impl Iterator<Item = &str>) {
        let known = self.view.load().snapshot.namespaces.clone();
        let scope = Scope::Some(namespaces.filter_map(|name| known.get(name).cloned()).collect());
        self.stop.run_until_cancelled(self.look_ups.wait(self.look_ups.ask(&scope))).await;
    }

    /// Asks for a look-up without waiting for it.
    pub fn suspect(&self, namespace: &Arc<str>) {
        self.look_ups.ask(&Scope::of(namespace));
    }

    /// Has one backend read again soon, because we have changed it.
    pub fn nudge(&self, at: &Location) {
        if let Some(poller) = self.view.load().pollers.get(&at.backend) {
            poller.desk.ask(&Scope::of(&at.namespace));
        }
    }

    /// Anyone can call an unknown name, so those reads are paced.
    pub(super) async fn serve_look_ups(self: Arc<Self>) {
        loop {
            self.look_ups.asked().await;
            let (scope, ticket) = self.look_ups.begin();
            let (started, patience) = (Instant::now(), self.view.load().config().timeouts.list);
            self.read(&scope, patience).await;
            self.look_ups.end(ticket);
            sleep((started.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST)).await;
        }
    }
}

fn is_concerned(site: &Site, scope: &Scope) -> bool {
    match scope {
        Scope::Some(namespaces) if !namespaces.is_empty() => {
            namespaces.iter().any(|name| site.may_serve(name))
        }
        _ => true,
    }
}

fn is_known_silent(site: &Site, scope: &Scope) -> bool {
    let mut asked = site.spaces.iter().flatten().filter(|(name, _)| scope.has(name)).peekable();
    let all_fail = asked.peek().is_some()
        && asked.all(|(_, space)| space.was_tried && space.silence.is_some());
    site.tried && (site.silence.is_some() || all_fail)
}
