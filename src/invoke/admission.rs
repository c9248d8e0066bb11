//! What a call to a function with call settings passes first: login, rules, limits and picker.

use std::rc::Rc;
use std::sync::Arc;

use http::HeaderValue;
use http::header::{AUTHORIZATION, HOST};
use tokio::time::Instant;

use super::Invoker;
use super::call::Call;
use super::error::CallError;
use super::invoker::WorkerView;
use crate::auth::LoginError;
use crate::config::{Per, Sticky, User};
use crate::model::{CallPolicy, Function, digest};
use crate::openfaas::{FunctionId, header, name};
use crate::policy::routing::resolve::Found;
use crate::policy::routing::steer::{self, Steering};
use crate::queue::{Admitted, Sender};

const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;

/// Shows that a call has passed one function's call settings, and holds the steering that came of
/// them. `Invoker::admit` makes one for a caller's call; a question to a picker is simply given
/// one.
pub struct Admission {
    pub function: FunctionId,
    pub is_logged_in: bool,
    pub steering: Steering,
}

impl Admission {
    /// Whether the admission still holds. A look-up may find another function under the same name,
    /// or find that the function has become private or been stopped.
    pub fn holds_for(&self, function: &Function, policy: &CallPolicy) -> bool {
        self.function == function.id
            && policy.stop.is_none()
            && (self.is_logged_in || !policy.is_private)
    }
}

impl Invoker {
    pub(super) async fn admit(
        self: &Rc<Self>,
        current: &Rc<WorkerView>,
        (found, policy): (Found<'_, '_>, &CallPolicy),
        call: &mut Call<'_>,
        now: Instant,
    ) -> Result<Admission, CallError> {
        if let Some(stop) = &policy.stop {
            return Err(CallError::Stopped(stop.clone()));
        }
        if call.upgrade.is_some()
            && call.cors.as_ref().is_some_and(|cors| cors.refuses_websocket(&call.headers))
        {
            return Err(CallError::ForeignOrigin);
        }
        let id = &found.function.id;
        let mut caller = call.peer.network;
        if policy.is_private {
            if let Some(user) = self.user_of(current, call, now).await? {
                if !user.has_namespace(&id.namespace) {
                    return Err(CallError::Forbidden(id.namespace.clone()));
                }
                call.user = HeaderValue::from_bytes(user.name.as_bytes()).ok();
                caller = digest(&user.name);
            }
            call.headers.remove(AUTHORIZATION);
        }
        if policy.ignores_pins {
            call.ignore_pins();
        }
        if let Some(host) = call.authority() {
            call.headers.insert(HOST, host);
        }

        let mut steering = Steering::of(policy, call.as_head())?;
        let admitted_before = call.ticket.as_ref().and_then(|ticket| ticket.admitted.clone());
        if let Some(before) = &admitted_before {
            keep_terms(before, &mut steering, call);
        }
        if let Some(pin) = call.pin().filter(|pin| !steering.allows(pin)) {
            return Err(CallError::Fenced { function: id.clone(), pin: name::quoted(pin) });
        }
        // A team's limits go first, so that the calls which they refuse use up none of the others.
        let limits_to_pass = if admitted_before.is_some() { &[][..] } else { &policy.limits };
        for limits in limits_to_pass.iter().rev() {
            let caller = match &limits.per {
                // A proxy that adds the header puts its own value last.
                Per::Header(name) => digest(call.headers.get_all(name).iter().next_back()),
                _ => caller,
            };
            let permit = self.context.limiter.admit(limits, id, caller, now);
            let refusal =
                |wait| CallError::Limited { function: id.clone(), limits: limits.clone(), wait };
            call.permit = Some(permit.map_err(refusal)?.with(call.permit.take()));
        }
        if let (Some(Sticky::Cookie(name)), None) = (&policy.sticky, steering.key) {
            let value = format!("{:016x}", self.random.borrow_mut().u64(..));
            let secure = if call.is_encrypted() { "; Secure" } else { "" };
            let cookie = format!(
                "{name}={value}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{secure}"
            );
            call.new_cookie = cookie.parse().ok();
            steering.key = Some(steer::key_digest(value.as_bytes()));
            steering.is_key_new = true;
        }
        // A call that goes into the queue is put to the picker when it comes out.
        let goes_to_queue = call.path.is_async && current.view.config().queue.is_some();
        if !goes_to_queue && let Some(picker) = policy.picker.as_ref() {
            if let Some(user) = &call.user {
                call.headers.insert(&header::USER, user.clone());
            }
            Box::pin(self.pick(current, found, id.sibling(picker.clone()), call, &mut steering))
                .await;
        }
        Ok(Admission { function: id.clone(), is_logged_in: policy.is_private, steering })
    }

    /// Who makes a call to a private function. `None` for the function's own schedule.
    async fn user_of(
        &self,
        current: &WorkerView,
        call: &Call<'_>,
        now: Instant,
    ) -> Result<Option<Arc<User>>, LoginError> {
        let config = &current.view.snapshot.config;
        match call.ticket.as_ref().map(|ticket| &ticket.sender) {
            None => {
                let login = call.removed_login.as_deref().or(call.headers.get(AUTHORIZATION));
                self.log_in(config, login, call.peer, now).await.map(Some)
            }
            Some(Sender::User(name)) => {
                config.auth.user(name).cloned().ok_or(LoginError::Refused).map(Some)
            }
            Some(Sender::Anonymous) => Err(LoginError::Refused),
            Some(Sender::Schedule) => Ok(None),
        }
    }
}

/// A queued call keeps to the rules of the day that it was accepted, and to today's too.
fn keep_terms(before: &Admitted, steering: &mut Steering, call: &mut Call<'_>) {
    if let Some(fence) = &before.fence {
        steering.narrow_to(&fence.as_slice().into());
    }
    steering.revision = steering.revision.take().or(before.revision.as_deref().map(Into::into));
    steering.key = before.sticky_key.or(steering.key);
    if let Some(user) = &before.shown_user {
        call.user = HeaderValue::from_bytes(user.as_bytes()).ok();
    }
}
