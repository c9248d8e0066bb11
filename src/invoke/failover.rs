//! Takes a call from copy to copy, until one answers or none may be tried.

use std::rc::Rc;

use http::Response;
use tokio::time::{Instant, timeout_at};

use super::attempt::{Attempt, AttemptResult};
use super::call::Call;
use super::error::CallError;
use super::invoker::WorkerView;
use super::misses::{Miss, Misses};
use super::record::CallRecord;
use super::{Invoker, ResponseBody};
use crate::inventory::View;
use crate::model::{InstanceState, Readiness, Revision, TrafficSplit};
use crate::openfaas::name;
use crate::openfaas::name::listed;
use crate::policy::routing::rank::{self, CallOptions, Tier};
use crate::policy::routing::repeat;
use crate::policy::routing::resolve::{self, Unknown};

type CallResult = Result<Response<ResponseBody>, CallError>;

impl Invoker {
    pub(super) async fn forward(
        &self,
        mut current: Rc<WorkerView>,
        call: &mut Call<'_>,
        record: &mut CallRecord<'_>,
    ) -> CallResult {
        self.repeats.earn();
        let mut misses = Misses::default();
        let mut has_looked_up = false;
        loop {
            let (error, may_be_stale) = match self.revision(&current.view, call, record) {
                Ok(revision) => {
                    record.reaches(revision);
                    match self.try_copies(&current, revision, call, record, &mut misses).await {
                        Some(answer) => return answer,
                        None => (misses.error(revision, call), misses.suggest_stale_view(revision)),
                    }
                }
                Err(unknown) => (unknown.into(), name::is_routable(call.path.name)),
            };
            if has_looked_up || !may_be_stale || !call.body.can_replay() {
                return Err(unless_unread(&current.view, call, error));
            }
            let namespaces = resolve::interpretations(&current.view.snapshot, call.path.name);
            Box::pin(self.context.inventory.look_up(namespaces.map(|(namespace, _)| namespace)))
                .await;
            current = self.current();
            has_looked_up = true;
            record.now = Instant::now();
        }
    }

    /// A call that has been given a revision keeps it, as long as its URL reaches that one.
    fn revision<'v>(
        &self,
        view: &'v View,
        call: &Call<'_>,
        record: &CallRecord<'_>,
    ) -> Result<&'v Revision, Unknown> {
        let (function, split): (_, &TrafficSplit) =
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
        current: &WorkerView,
        revision: &Revision,
        call: &mut Call<'_>,
        record: &mut CallRecord<'_>,
        misses: &mut Misses,
    ) -> Option<CallResult> {
        let view = &*current.view;
        let config = view.config();
        let called = record.started;
        let limit = config.timeouts.invoke;
        let mut now = record.now;
        let options = CallOptions {
            pin: call.pin(),
            needs_queue: call.path.is_async,
            near: &self.context.near,
        };
        let condition = |target: &InstanceState| view.condition(revision, target, now);
        let order = rank::rank_targets(
            &view.snapshot,
            revision,
            options,
            condition,
            &mut self.random.borrow_mut(),
        );
        if let Some(cold) = order.wake {
            self.context.activator.wake(&cold.instance);
        }

        // The platform's own error is the best answer there is, if a repeat fares no better.
        let mut doubtful: Option<Box<Response<ResponseBody>>> = None;
        for (target, tier) in order.tries {
            let instance = &*target.instance;
            // A caller who is told at once that all is full can do better than wait for these.
            if tier.is_last_resort() && misses.any_full() || misses.has_tried(instance) {
                continue;
            }
            let (pool, settings) =
                current.pools.get(target.position).zip(config.backends.get(target.position))?;
            let Some(body) = call.body.reader() else { break };
            if let Some((from, reason)) = misses.take_failover() {
                record.failover(from, reason);
                now = Instant::now();
            }
            let Some(lease) = pool.lease(settings.max_inflight) else {
                misses.add(instance, Miss::AtLimit);
                continue;
            };
            let has_gateway = view.snapshot.backends.has_gateway(&settings.name);
            if !has_gateway && tier != Tier::Ejected && instance.readiness() != Readiness::Ready {
                let waking = self.context.activator.await_awake(&target.instance);
                let _ = Box::pin(timeout_at(called + limit, waking)).await;
                now = Instant::now();
            }
            let deadline = || {
                let (function, backend) = (revision.input.id.clone(), settings.name.clone());
                Some(Err(CallError::Deadline { function, backend, limit }))
            };
            // A request that is sent only to be abandoned might still run.
            if now >= call.body.last_progress().unwrap_or(called) + limit {
                return deadline();
            }

            let attempt =
                Attempt { pool, revision, instance, has_gateway, started: now, called, limit };
            let result = match attempt.run(self, call, lease, body).await {
                Ok(result) => result,
                Err(error) => return Some(Err(error)),
            };
            record.attempted(&settings.name, self.observe(view, &attempt, &result));
            let (miss, answer) = match result {
                AttemptResult::Answered(response) => return Some(Ok(response)),
                AttemptResult::Missed(miss, answer) => (miss, answer),
                AttemptResult::TimedOut => return deadline(),
            };
            let doubt = miss.doubt();
            doubtful = answer.or(doubtful);
            misses.add(instance, miss);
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
fn unless_unread(view: &View, call: &Call<'_>, error: CallError) -> CallError {
    let is_unknown = matches!(error, CallError::Unknown(_)) && name::is_routable(call.path.name);
    let interpretations = || resolve::interpretations(&view.snapshot, call.path.name);
    let backends = view.snapshot.backends.iter().filter(|_| is_unknown);
    let unread = backends
        .filter(|backend| interpretations().any(|(namespace, _)| backend.is_unread(namespace)));
    match unread.map(|backend| backend.name()).collect::<Vec<_>>() {
        none if none.is_empty() => error,
        unread => {
            CallError::Unread { name: name::quoted(call.path.name), backends: listed(unread) }
        }
    }
}
