//! Takes a call from copy to copy, until one answers or none may be tried.

use std::rc::Rc;

use http::Response;
use tokio::time::{Instant, timeout_at};

use super::attempt::{Attempt, Ending};
use super::call::Call;
use super::failure::Failure;
use super::misses::{Miss, Misses};
use super::record::Record;
use super::{Invoker, Local, Relay};
use crate::inventory::View;
use crate::model::{Readiness, Revision, Split, Target};
use crate::openfaas::name;
use crate::policy::choose::{self, Tier, Wish};
use crate::policy::listed;
use crate::policy::repeat;
use crate::policy::resolve::{self, Unknown};

type Answer = Result<Response<Relay>, Failure>;

impl Invoker {
    pub(super) async fn forward(
        &self,
        mut local: Rc<Local>,
        call: &mut Call<'_>,
        record: &mut Record<'_>,
    ) -> Answer {
        self.repeats.earn();
        let mut misses = Misses::default();
        let mut has_looked_up = false;
        loop {
            let (failure, may_be_stale) = match self.revision(&local.view, call, record) {
                Ok(revision) => {
                    record.reaches(revision);
                    match self.try_copies(&local, revision, call, record, &mut misses).await {
                        Some(answer) => return answer,
                        None => {
                            (misses.failure(revision, call), misses.suggest_stale_view(revision))
                        }
                    }
                }
                Err(unknown) => (unknown.into(), name::is_routable(call.path.name)),
            };
            if has_looked_up || !may_be_stale || !call.body.can_replay() {
                return Err(unless_unread(&local.view, call, failure));
            }
            let namespaces = resolve::readings(&local.view.snapshot, call.path.name);
            Box::pin(self.shared.inventory.look_up(namespaces.map(|(namespace, _)| namespace)))
                .await;
            (local, has_looked_up, record.now) = (self.local(), true, Instant::now());
        }
    }

    /// A call that has been given a revision keeps it, as long as its URL reaches that one.
    fn revision<'v>(
        &self,
        view: &'v View,
        call: &Call<'_>,
        record: &Record<'_>,
    ) -> Result<&'v Revision, Unknown> {
        let (function, split): (_, &Split) =
            resolve::resolve(&view.snapshot, &call.path, call.revision())?;
        let chosen = record.revision().and_then(|key| {
            let mut reached = split.iter().filter_map(|(at, _)| function.revisions.get(*at));
            reached.find(|revision| revision.routing.key == key)
        });
        chosen
            .or_else(|| resolve::draw(function, split, &mut self.random.borrow_mut()))
            .ok_or_else(|| Unknown::Function(name::quoted(call.path.name)))
    }

    /// `None` if no copy answered. `misses` then says why.
    async fn try_copies(
        &self,
        local: &Local,
        revision: &Revision,
        call: &mut Call<'_>,
        record: &mut Record<'_>,
        misses: &mut Misses,
    ) -> Option<Answer> {
        let view = &*local.view;
        let config = view.config();
        let (called, mut now, limit) = (record.started, record.now, config.timeouts.invoke);
        let wish =
            Wish { pin: call.pin(), needs_queue: call.path.is_async, near: &self.shared.near };
        let condition = |target: &Target| view.condition(revision, target, now);
        let order =
            choose::order(&view.snapshot, revision, wish, condition, &mut self.random.borrow_mut());
        if let Some(cold) = order.wake {
            self.shared.waker.wake(&cold.copy);
        }

        // The platform's own error is the best answer there is, if a repeat fares no better.
        let mut doubtful: Option<Box<Response<Relay>>> = None;
        for (target, tier) in order.tries {
            let copy = &*target.copy;
            // A caller who is told at once that all is full can do better than wait for these.
            if tier >= Tier::Starting && misses.any_full() || misses.has_tried(copy) {
                continue;
            }
            let (pool, settings) =
                local.pools.get(target.position).zip(config.backends.get(target.position))?;
            let Some(body) = call.body.upload() else { break };
            if let Some((from, reason)) = misses.take_failover() {
                record.failover(from, reason);
                now = Instant::now();
            }
            let Some(lease) = pool.lease(settings.max_inflight) else {
                misses.add(copy, Miss::AtLimit);
                continue;
            };
            let has_gateway = view.snapshot.sites.has_gateway(&settings.name);
            if !has_gateway && tier != Tier::Ejected && copy.readiness() != Readiness::Ready {
                let waking = self.shared.waker.await_awake(&target.copy);
                let _ = Box::pin(timeout_at(called + limit, waking)).await;
                now = Instant::now();
            }
            let deadline = || {
                let (function, backend) = (revision.subject.id.clone(), settings.name.clone());
                Some(Err(Failure::Deadline { function, backend, limit }))
            };
            // A request that is sent only to be abandoned might still run.
            if now >= call.body.last_progress().unwrap_or(called) + limit {
                return deadline();
            }

            let attempt =
                Attempt { pool, revision, copy, has_gateway, started: now, called, limit };
            let ending = match attempt.run(self, call, lease, body).await {
                Ok(ending) => ending,
                Err(failure) => return Some(Err(failure)),
            };
            record.attempted(&settings.name, self.learn(view, &attempt, &ending));
            let (miss, answer) = match ending {
                Ending::Answered(response) => return Some(Ok(response)),
                Ending::Missed(miss, answer) => (miss, answer),
                Ending::TimedOut => return deadline(),
            };
            let doubt = miss.doubt();
            doubtful = answer.or(doubtful);
            misses.add(copy, miss);
            let may_repeat = |doubt| {
                repeat::is_safe(doubt, &call.head.method, revision.routing.idempotent)
                    && self.repeats.spend()
            };
            if !doubt.is_none_or(may_repeat) {
                break;
            }
        }
        doubtful.map(|response| Ok(*response))
    }
}

/// "Not found" is only true once every backend that could hold the function has been read.
fn unless_unread(view: &View, call: &Call<'_>, failure: Failure) -> Failure {
    let is_unknown = matches!(failure, Failure::Unknown(_)) && name::is_routable(call.path.name);
    let readings = || resolve::readings(&view.snapshot, call.path.name);
    let sites = view.snapshot.sites.iter().filter(|_| is_unknown);
    let unread = sites.filter(|site| readings().any(|(namespace, _)| site.is_unread(namespace)));
    match unread.map(|site| site.name()).collect::<Vec<_>>() {
        none if none.is_empty() => failure,
        unread => Failure::Unread { name: name::quoted(call.path.name), backends: listed(unread) },
    }
}
