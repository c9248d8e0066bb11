//! The one way to make a call: finds its function, admits it, chooses a revision and tries that.

use std::collections::BTreeSet;
use std::rc::Rc;

use tokio::time::Instant;

use super::Invoker;
use super::admission::Admission;
use super::call::Call;
use super::cors::Permission;
use super::error::CallError;
use super::failover::Chosen;
use super::invoker::WorkerView;
use super::misses::Misses;
use super::record::CallRecord;
use super::reply::{Answer, Reply, Setback};
use super::trial::Draw;
use crate::config::BackendName;
use crate::inventory::{Asker, Reading, View};
use crate::openfaas::name;
use crate::openfaas::name::listed;
use crate::openfaas::path::Form;
use crate::policy::routing::absence;
use crate::policy::routing::resolve::{self, Found, Unknown};
use crate::policy::routing::steer::Steering;

impl Invoker {
    /// Makes a call, for a caller or for the federator itself. It returns once an answer's head has
    /// come. The call is counted when that answer's body ends, or is dropped.
    pub(super) async fn make_call(
        self: &Rc<Self>,
        current: Rc<WorkerView>,
        call: &mut Call<'_>,
        mut record: Box<CallRecord>,
        admission: Option<Admission>,
    ) -> Reply {
        let setback = match self.forward(current, call, &mut record, admission).await {
            Ok(mut answer) => {
                call.body.stop_keeping();
                record.answers(answer.status());
                answer.body_mut().take_over(record);
                return Reply::Answered(answer);
            }
            Err(setback) => setback,
        };
        match &setback {
            Setback::Own(error) => record.refuses(error),
            Setback::Relayed(answer) => record.answers(answer.status()),
        }
        if record.may_have_run { Reply::MayHaveRun(setback) } else { Reply::DidNotRun(setback) }
    }

    /// Finds the function, admits the call, chooses a revision and tries its copies.
    ///
    /// The loop makes at most two passes. If the first fails in a way that a stale view could
    /// explain, and the body can be sent again, a look-up reads the backends and the second pass
    /// uses the new view. `misses` spans both passes.
    async fn forward(
        self: &Rc<Self>,
        mut current: Rc<WorkerView>,
        call: &mut Call<'_>,
        record: &mut CallRecord,
        mut admission: Option<Admission>,
    ) -> Result<Answer, Setback> {
        if call.is_cancellation() && current.view.config().queue.is_some() {
            return Ok(Box::pin(self.cancel(&current.view, call)).await?);
        }
        let mut misses = Misses::default();
        let mut looked_up: Option<Box<Reading>> = None;
        loop {
            let found = resolve::locate(&current.view.snapshot, &call.path);
            if let Ok(found) = found
                && let Some(policy) = &found.function.calls
                && !admission.as_ref().is_some_and(|given| given.holds_for(found.function, policy))
            {
                call.cors = (policy.cors.as_deref())
                    .map(|cors| Permission::of(cors, policy.is_private, &call.headers));
                if let Some(permission) = &call.cors
                    && let Some(answer) =
                        permission.answer_preflight(&call.head.method, &call.headers)
                {
                    record.names(found.function);
                    return Ok(answer?);
                }
                let admitted =
                    Box::pin(self.admit(&current, (found, policy), call, record.now)).await;
                record.is_by(call.user.as_ref());
                admission = Some(admitted.inspect_err(|_| record.names(found.function))?);
                record.now = Instant::now();
            }
            let function = found.as_ref().ok().map(|found| found.function);
            let in_path = found.as_ref().ok().and_then(|found| found.revision);
            let steering = admission.as_ref().map_or(Steering::NONE, |given| &given.steering);
            let (error, may_be_stale) = match found
                .and_then(|found| self.choose(&current.view, found, steering, call, record))
            {
                Ok(chosen) => {
                    let revision = chosen.revision();
                    if call.has_unchecked_login() {
                        let config = &current.view.snapshot.config;
                        let removal = Box::pin(self.remove_own_logins(config, call, record.now));
                        if let Err(error) = removal.await {
                            record.names(chosen.function);
                            return Err(CallError::UncheckedLogin(error).into());
                        }
                        record.now = Instant::now();
                    }
                    call.accept_vouched_user(revision);
                    record.is_by(call.user.as_ref());
                    record.reaches(revision);
                    if call.path.is_async
                        && let Some(settings) = &current.view.config().queue
                    {
                        let storing =
                            self.enqueue((&current.view, settings), (chosen, in_path), call);
                        let accepted = Box::pin(storing).await?;
                        record.is_queued_as(call.queued_id.as_ref());
                        return Ok(accepted);
                    }
                    call.prepare();
                    match self.try_copies(&current, chosen, call, record, &mut misses).await {
                        Some(answer) => return answer,
                        None => (
                            misses.error(&current.view.snapshot, revision, steering, call),
                            misses.suggest_stale_view(revision),
                        ),
                    }
                }
                Err(_)
                    if call.is_cancellation() && uuid::Uuid::try_parse(call.path.name).is_ok() =>
                {
                    return Err(CallError::Cancellation.into());
                }
                Err(unknown) => {
                    if let Some(function) = function {
                        record.names(function);
                    }
                    (unknown.into(), name::is_reference(call.path.name))
                }
            };
            if looked_up.is_some() || !may_be_stale || !call.body.can_replay() {
                let reading = match looked_up {
                    Some(reading) => *reading,
                    None => current.view.clone().into(),
                };
                return Err(unless_unseen(&reading, call, error).into());
            }
            let namespaces = resolve::interpretations(&current.view.snapshot, call.path.name);
            let look_up = self
                .context
                .inventory
                .look_up(Asker::Caller, namespaces.map(|(namespace, _)| namespace));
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
        record: &CallRecord,
    ) -> Result<Chosen<'v>, Unknown> {
        let name = steering.revision_name(function, in_path.or(call.revision()));
        let whole = resolve::select(&view.snapshot, function, name)?;
        let narrowed = view.narrowed(function, whole, call.confines(steering));
        let split = narrowed.as_ref().unwrap_or(whole);
        let kept = record.revision().and_then(|key| {
            split.sharers().find(|position| function.revisions[*position].routing.key == key)
        });
        let position = kept
            .or_else(|| steering.choose(function, split, &mut self.random.borrow_mut()))
            .ok_or_else(|| Unknown::Function(name::quoted(call.path.name)))?;
        // A caller who names a revision or a backend must not sway a rollout's verdict.
        let is_counted = function.table.trial.is_some()
            && std::ptr::eq(whole, &function.table.current)
            && call.pin().is_none()
            && !call.path.is_async;
        let draw =
            is_counted.then_some(if narrowed.is_some() { Draw::Narrowed } else { Draw::Fair });
        let function_limit = function.calls.as_ref().and_then(|settings| settings.timeout);
        let limit = call.timeout.or(function_limit).unwrap_or(view.config().timeouts.invoke);
        Ok(Chosen { function, position, steering, draw, limit })
    }
}

/// Turns "not found" into [`CallError::Unseen`], unless every backend that could hold the function
/// has just been read. Any other error stays as it is.
fn unless_unseen(reading: &Reading, call: &Call<'_>, error: CallError) -> CallError {
    let name = call.path.name;
    let is_absence = matches!(error, CallError::Unknown(_) | CallError::NotPinned { .. });
    if !is_absence || !name::is_reference(name) {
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
