//! Takes a call from copy to copy of one revision, until one answers or none may be tried.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::Invoker;
use super::attempt::{Attempt, Unanswered};
use super::call::Call;
use super::error::CallError;
use super::invoker::WorkerView;
use super::misses::{Miss, Misses};
use super::record::CallRecord;
use super::reply::{Answer, Setback};
use super::trial::Draw;
use super::watch::{Phase, Watch};
use crate::backend::{Backend, Lane, Lease};
use crate::model::{Function, Misstep, OutcomeKind, Party, Readiness, Revision, Run};
use crate::policy::outcome::Ending;
use crate::policy::routing::rank::{CallOptions, Ranking, Tier};
use crate::policy::routing::repeat;
use crate::policy::routing::steer::Steering;

/// The revision that one pass of a call goes to, and the terms of that pass.
#[derive(Clone, Copy)]
pub struct Chosen<'a> {
    pub function: &'a Arc<Function>,
    /// The revision's position in the function.
    pub position: usize,
    pub steering: &'a Steering,
    /// How the call counts towards a rollout's verdict. `None` if it does not.
    pub draw: Option<Draw>,
    pub limit: Duration,
}

impl<'a> Chosen<'a> {
    pub fn revision(&self) -> &'a Revision {
        &self.function.revisions[self.position]
    }
}

impl Invoker {
    /// Tries the revision's copies in their ranked order. Returns `None` if no copy answered, and
    /// `misses` then says why.
    ///
    /// | The attempt | What follows |
    /// |---|---|
    /// | Brought the function's answer, of any status | The caller gets that answer |
    /// | Passed the deadline, or lost the caller's body | The caller gets the federator's error |
    /// | Provably did not run | The next copy is tried |
    /// | May have run | The next copy is tried if a repeat is safe and the budget allows it |
    ///
    /// No further copy is tried once the body can no longer be sent from its start.
    pub(super) async fn try_copies(
        &self,
        current: &WorkerView,
        chosen: Chosen<'_>,
        call: &mut Call<'_>,
        record: &mut CallRecord,
        misses: &mut Misses,
    ) -> Option<Result<Answer, Setback>> {
        let Chosen { function, position, limit, .. } = chosen;
        let (view, revision, called) = (&*current.view, chosen.revision(), record.started);
        let lane = Lane::of(revision.routing.health_key, call.path.is_async);
        let mut now = record.now;
        let order = self.rank(current, chosen, call, lane, now);

        // Whether the last attempt may have run, so that the next one spends the budget of repeats.
        let mut is_repeat = false;
        for &(target, tier) in &order.tries {
            let instance = &*target.instance;
            // Once a copy was full, a prompt 429 serves the caller better than a last resort does.
            if (tier.is_last_resort() && misses.any_full()) || misses.has_tried(instance) {
                continue;
            }
            let pool = &current.pools.get(target.position)?.pool;
            let settings = view.config().backends.get(target.position)?;
            if !call.body.rewind() {
                break;
            }
            let url = match call.target_on(&pool.backend, instance) {
                Ok(url) => url,
                Err(error) => return Some(Err(error.into())),
            };
            let lease = Lease::new(pool, settings.max_inflight);
            let may_send = || self.repeats.spend(revision.routing.key, &self.shard, now);
            if is_repeat && lease.is_some() && !may_send() {
                break;
            }
            if let Some((from, reason)) = misses.take_failover() {
                self.shard.failover(from, reason);
            }

            let entry = |draw| {
                self.trial_entry(view, function, position, &settings.name, chosen.steering, draw)
            };
            let watch = record.begin_attempt(Watch {
                pool: pool.clone(),
                function: function.clone(),
                position,
                probe_interval: view.config().sync.probe_interval(),
                is_async: call.path.is_async,
                is_odd_request: call.is_odd(),
                was_ready: target.readiness == Readiness::Ready,
                trial: chosen.draw.and_then(entry),
                upload: call.body.clone(),
                started: now,
                phase: Phase::Unsent,
            });
            let has_gateway = view.snapshot.backends.has_gateway(&settings.name);
            if lease.is_some() && !has_gateway && tier != Tier::Ejected && !watch.was_ready {
                let waking = self.context.activator.await_awake(&target.instance);
                let _ = Box::pin(timeout_at(called + limit, waking)).await;
                now = Instant::now();
            }
            let unanswered: Box<Unanswered> = match lease {
                None => Ending::AtLimit.into(),
                // A request that is sent only to be abandoned might still run.
                Some(_) if now >= call.body.last_progress().unwrap_or(called) + limit => {
                    Ending::OutOfTime.into()
                }
                Some(lease) => {
                    pool.backend.health.begin_call(lane);
                    let removed_headers = &settings.removed_headers;
                    let attempt = Attempt {
                        pool,
                        revision,
                        instance,
                        has_gateway,
                        may_use_http2: settings.allows_http2 && settings.url.scheme() == "https",
                        removed_headers,
                        called,
                        limit,
                        now,
                    };
                    match attempt.run(self, call, url, lease, watch).await {
                        Ok(answer) => return Some(Ok(answer)),
                        Err(unanswered) => unanswered,
                    }
                }
            };

            now = Instant::now();
            let ending = unanswered.ending;
            let miss = settle(record, &pool.backend, *unanswered, now)?;
            let outcome = miss.outcome;
            if let Some(error) = final_error(ending, outcome.kind, chosen, &pool.backend) {
                return Some(Err(error.into()));
            }
            misses.add(instance, miss);
            let idempotent = revision.routing.idempotent;
            match outcome.run {
                _ if outcome.kind == OutcomeKind::OutOfTime => break,
                _ if outcome.kind == OutcomeKind::AtLimit => {}
                Run::No => is_repeat = false,
                Run::Maybe(doubt) if repeat::is_safe(doubt, &call.head.method, idempotent) => {
                    is_repeat = true;
                }
                Run::Maybe(_) | Run::Yes => break,
            }
        }
        misses.best_answer.take().map(|answer| Err(Setback::Relayed(answer)))
    }

    /// Ranks the copies, and tells those that the call passes over or has next in line.
    fn rank<'a>(
        &self,
        current: &WorkerView,
        chosen: Chosen<'a>,
        call: &Call<'_>,
        lane: Lane,
        now: Instant,
    ) -> Ranking<'a> {
        let view = &*current.view;
        let options = chosen.steering.options(CallOptions {
            pin: call.pin(),
            needs_queue: call.path.is_async,
            path: call.path.suffix,
            is_websocket: call.upgrade.is_some(),
            body_bytes: call.body.length().unwrap_or(0),
            near: &self.context.near,
            ..CallOptions::default()
        });
        let order = view.rank(chosen.revision(), options, now, &mut self.random.borrow_mut());
        if let Some(cold) = order.wake {
            self.context.activator.wake(&cold.instance);
        }
        // `keep_warm` favours the backends of a call's first two choices.
        for (target, _) in order.tries.iter().take(2) {
            if let Some(warmer) = current.pools.get(target.position) {
                warmer.wanted_at.set(Some(now));
            }
        }
        for (target, tier) in order.tries.iter().skip(1) {
            if *tier == Tier::Failing
                && let Some(backend) = view.backends.get(target.position)
            {
                backend.health.divert(lane, now);
            }
        }
        order
    }
}

/// Gives an attempt that brought no answer its outcome.
fn settle(
    record: &mut CallRecord,
    backend: &Backend,
    Unanswered { ending, cause, idle_for, answer }: Unanswered,
    now: Instant,
) -> Option<Miss> {
    let outcome = record.end_attempt(ending, cause.as_deref(), now)?;
    // The call may have met the close of an idle connection. Calls whose pace matches a new limit
    // leave no idle connection to learn it from in any other way.
    if let Some(idle_for) = idle_for
        && outcome.at_fault != Party::Caller
    {
        backend.idle_limit.saw_closed(idle_for);
    }
    Some(Miss { outcome, cause, answer })
}

/// The error that ends a call at once, whatever other copies there are.
fn final_error(
    ending: Ending,
    kind: OutcomeKind,
    Chosen { function, limit, .. }: Chosen<'_>,
    backend: &Backend,
) -> Option<CallError> {
    match (ending, kind) {
        (_, OutcomeKind::Spoilt(Misstep::BrokenUpload)) => Some(CallError::BrokenUpload),
        (Ending::Deadline, OutcomeKind::Spoilt(_)) => Some(CallError::StalledUpload(limit)),
        (Ending::Deadline, _) => {
            let (function, backend) = (function.id.clone(), backend.name.clone());
            Some(CallError::Deadline { function, backend, limit })
        }
        _ => None,
    }
}
