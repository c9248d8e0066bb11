//! Takes a call from copy to copy, until one answers or none may be tried.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::Invoker;
use super::admission::Admission;
use super::assignment::Assignment;
use super::attempt::{Answer, Attempt, AttemptResult};
use super::call::Call;
use super::error::CallError;
use super::invoker::WorkerView;
use super::misses::{Miss, Misses};
use super::record::CallRecord;
use crate::backend::Lease;
use crate::config::BackendName;
use crate::inventory::{Reading, View};
use crate::model::{Readiness, Revision};
use crate::openfaas::name;
use crate::openfaas::name::listed;
use crate::openfaas::path::Form;
use crate::policy::routing::absence;
use crate::policy::routing::rank::{CallOptions, Tier};
use crate::policy::routing::repeat;
use crate::policy::routing::resolve::{self, Found, Unknown};
use crate::policy::routing::steer::Steering;

type CallResult = Result<Answer, CallError>;

/// The revision that one pass of a call goes to, and the terms of that pass.
#[derive(Clone, Copy)]
struct Chosen<'a> {
    revision: &'a Revision,
    steering: &'a Steering,
    assigned: Option<Assignment<'a>>,
    limit: Duration,
}

impl Invoker {
    /// Finds the function, admits the call, chooses a revision and tries its copies.
    ///
    /// The loop makes at most two passes. If the first fails in a way that a stale view could
    /// explain, and the body can be sent again, a look-up reads the backends and the second pass
    /// uses the new view. `misses` spans both passes.
    pub(super) async fn forward(
        self: &Rc<Self>,
        mut current: Rc<WorkerView>,
        call: &mut Call<'_>,
        record: &mut CallRecord<'_>,
        mut admission: Option<Admission>,
    ) -> CallResult {
        let mut misses = Misses::default();
        let mut looked_up: Option<Box<Reading>> = None;
        loop {
            let found = resolve::locate(&current.view.snapshot, &call.path);
            if let Ok(found) = found
                && let Some(policy) = &found.function.calls
                && !admission.as_ref().is_some_and(|given| given.holds_for(found.function, policy))
            {
                let admitted =
                    Box::pin(self.admit(&current, (found, policy), call, record.now)).await;
                match admitted {
                    Ok(given) => admission = Some(given),
                    Err(refusal) => {
                        if let Some(revision) = found.main_revision() {
                            record.reaches(revision);
                        }
                        return Err(refusal);
                    }
                }
                record.now = Instant::now();
            }
            let function = found.as_ref().ok().map(|found| found.function);
            let steering = admission.as_ref().map_or(Steering::NONE, |given| &given.steering);
            let (error, may_be_stale) = match found
                .and_then(|found| self.choose(&current.view, found, steering, call, record))
            {
                Ok(chosen @ Chosen { revision, .. }) => {
                    record.reaches(revision);
                    if call.has_unchecked_login() {
                        let config = &current.view.snapshot.config;
                        let removal = Box::pin(self.remove_own_logins(config, call, record.now));
                        removal.await.map_err(CallError::UncheckedLogin)?;
                        record.now = Instant::now();
                    }
                    call.accept_vouched_user(revision);
                    call.prepare();
                    match self.try_copies(&current, chosen, call, record, &mut misses).await {
                        Some(answer) => return answer,
                        None => (
                            misses.error(&current.view.snapshot, revision, steering, call),
                            misses.suggest_stale_view(revision),
                        ),
                    }
                }
                Err(_) if call.is_cancellation() => return Err(CallError::Cancellation),
                Err(unknown) => (unknown.into(), name::is_routable(call.path.name)),
            };
            if looked_up.is_some() || !may_be_stale || !call.body.can_replay() {
                let reading = match looked_up {
                    Some(reading) => *reading,
                    None => current.view.clone().into(),
                };
                let is_stranded = matches!(
                    error,
                    CallError::Unknown(Unknown::Pin { .. } | Unknown::NoCurrent(_))
                );
                let error = unless_unseen(&reading, call, error);
                if is_stranded && let Some(function) = function {
                    self.shard.strand(&function.id, error.status().as_u16());
                }
                return Err(error);
            }
            let namespaces = resolve::interpretations(&current.view.snapshot, call.path.name);
            let look_up =
                self.context.inventory.look_up(namespaces.map(|(namespace, _)| namespace));
            looked_up = Some(Box::new(Box::pin(look_up).await));
            current = self.current();
            record.now = Instant::now();
        }
    }

    /// Chooses the revision. After a look-up, a call keeps the revision of its first pass, as long
    /// as its URL still reaches that revision.
    fn choose<'v>(
        &self,
        view: &View,
        Found { function, revision: in_path }: Found<'v, '_>,
        steering: &'v Steering,
        call: &Call<'_>,
        record: &CallRecord<'_>,
    ) -> Result<Chosen<'v>, Unknown> {
        let name = steering.revision_name(in_path.or(call.revision()));
        let whole = resolve::select(&view.snapshot, function, name)?;
        let narrowed = steering.narrowed(function, whole);
        let split = narrowed.as_ref().unwrap_or(whole);
        let kept = record.revision().and_then(|key| {
            let mut reached = split.iter().filter_map(|(at, _)| function.revisions.get(*at));
            reached.find(|revision| revision.routing.key == key)
        });
        let revision = kept
            .or_else(|| steering.choose(function, split, &mut self.random.borrow_mut()))
            .ok_or_else(|| Unknown::Function(name::quoted(call.path.name)))?;
        // A caller who names a revision or a backend must not sway a rollout's verdict.
        let is_counted = function.table.trial.is_some()
            && std::ptr::eq(split, &function.table.current)
            && call.pin().is_none()
            && !call.path.is_async;
        let function_limit = function.calls.as_ref().and_then(|settings| settings.timeout);
        Ok(Chosen {
            revision,
            steering,
            assigned: is_counted.then_some(Assignment { function, steering }),
            limit: function_limit.unwrap_or(view.config().timeouts.invoke),
        })
    }

    /// Tries the revision's copies in their ranked order. Returns `None` if no copy answered, and
    /// `misses` then says why.
    ///
    /// | The attempt | What follows |
    /// |---|---|
    /// | Brought the function's answer, of any status | The caller gets that answer |
    /// | Passed the deadline | The caller gets [`CallError::Deadline`] |
    /// | Provably did not run | The next copy is tried |
    /// | May have run | The next copy is tried if a repeat is safe and the budget allows it |
    ///
    /// No further copy is tried once the body can no longer be sent from its start.
    async fn try_copies(
        &self,
        current: &WorkerView,
        Chosen { revision, steering, assigned, limit }: Chosen<'_>,
        call: &mut Call<'_>,
        record: &mut CallRecord<'_>,
        misses: &mut Misses,
    ) -> Option<CallResult> {
        let view = &*current.view;
        let config = view.config();
        let called = record.started;

        let mut now = record.now;
        let options = steering.options(CallOptions {
            pin: call.pin(),
            needs_queue: call.path.is_async,
            path: call.path.suffix,
            near: &self.context.near,
            ..CallOptions::default()
        });
        let order = view.rank(revision, options, now, &mut self.random.borrow_mut());
        if let Some(cold) = order.wake {
            self.context.activator.wake(&cold.instance);
        }

        // `keep_warm` favours the backends of a call's first two choices.
        for (target, _) in order.tries.iter().take(2) {
            if let Some(warmer) = current.pools.get(target.position) {
                warmer.wanted_at.set(Some(now));
            }
        }
        let key = revision.routing.health_key;
        for (target, tier) in order.tries.iter().skip(1) {
            if *tier == Tier::Failing
                && let Some(backend) = view.backends.get(target.position)
            {
                backend.health.divert(key, now);
            }
        }

        // Set once the call may have run, so that any further attempt is a repeat.
        let mut is_repeat = false;
        // The platform's own error is the best answer there is, if a repeat fares no better.
        let mut doubtful: Option<Answer> = None;
        for &(target, tier) in &order.tries {
            let instance = &*target.instance;
            // Once a copy was full, a prompt 429 serves the caller better than a last resort does.
            if (tier.is_last_resort() && misses.any_full()) || misses.has_tried(instance) {
                continue;
            }
            let pool = &current.pools.get(target.position)?.pool;
            let settings = config.backends.get(target.position)?;
            if !call.body.rewind() {
                break;
            }
            if let Some((from, reason)) = misses.take_failover() {
                record.failover(from, reason);
                now = Instant::now();
            }
            let Some(lease) = Lease::new(pool, settings.max_inflight) else {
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

            if is_repeat && !self.repeats.spend(revision.routing.key, &self.shard, now) {
                break;
            }
            pool.backend.health.begin_call(key);
            let is_async = call.path.is_async;
            let attempt = Attempt {
                pool,
                revision,
                instance,
                has_gateway,
                is_async,
                assigned,
                started: now,
                called,
                limit,
            };
            let result = match attempt.run(self, call, lease).await {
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
            is_repeat = doubt.is_some();
            let may_repeat =
                |doubt| repeat::is_safe(doubt, &call.head.method, revision.routing.idempotent);
            if !doubt.is_none_or(may_repeat) {
                break;
            }
        }
        doubtful.map(Ok)
    }
}

/// Turns "not found" into [`CallError::Unseen`], unless every backend that could hold the function
/// has just been read. Any other error stays as it is.
fn unless_unseen(reading: &Reading, call: &Call<'_>, error: CallError) -> CallError {
    let name = call.path.name;
    let is_absence = matches!(error, CallError::Unknown(_) | CallError::NotPinned { .. });
    if !is_absence || !name::is_routable(name) {
        return error;
    }
    let revision = match call.path.form {
        Form::Release(Some(revision)) => Some(revision),
        Form::Release(None) | Form::Function => call.revision(),
    };
    let holders_of = |(namespace, name)| -> BTreeSet<&BackendName> {
        absence::possible_holders(reading.evidence(), namespace, name, revision)
            .into_iter()
            .collect()
    };
    // The first interpretation is the one that the caller most likely means.
    let mut holders = resolve::interpretations(&reading.snapshot, name)
        .next()
        .map(holders_of)
        .unwrap_or_default();
    if let Some(pin) = call.pin() {
        holders.retain(|backend| backend.eq_ignore_ascii_case(pin));
    }
    if holders.is_empty() {
        return error;
    }
    CallError::Unseen { name: name::quoted(name), backends: listed(holders) }
}
