//! What a call to a function with call settings passes first: login, rules, limits and picker.

use std::rc::Rc;

use http::HeaderValue;
use http::header::{AUTHORIZATION, HOST};
use tokio::time::Instant;

use super::Invoker;
use super::call::Call;
use super::error::CallError;
use super::invoker::WorkerView;
use crate::config::{CallSettings, Sticky};
use crate::model::{Function, digest};
use crate::openfaas::{FunctionId, header, name};
use crate::policy::routing::resolve::Found;
use crate::policy::routing::steer::{self, Steering};

const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;

pub struct Admission {
    pub function: FunctionId,
    pub is_logged_in: bool,
    pub steering: Steering,
}

impl Admission {
    /// A look-up may find another function under the name, or this one turned private.
    pub fn holds_for(&self, function: &Function) -> bool {
        self.function == function.id && (self.is_logged_in || !function.is_private())
    }
}

impl Invoker {
    pub(super) async fn admit(
        self: &Rc<Self>,
        current: &Rc<WorkerView>,
        (found, settings): (Found<'_, '_>, &CallSettings),
        call: &mut Call<'_>,
        now: Instant,
    ) -> Result<Admission, CallError> {
        if settings.unknown_team.is_some() {
            return Err(CallError::UnknownRoutes);
        }
        let id = &found.function.id;
        let mut caller = call.peer.network;
        if settings.is_private() {
            let user = self
                .log_in(&current.view.snapshot.config, call.headers.get(AUTHORIZATION), now)
                .await?;
            if !user.has_namespace(&id.namespace) {
                return Err(CallError::Forbidden(id.namespace.clone()));
            }
            call.headers.remove(AUTHORIZATION);
            call.user = HeaderValue::from_bytes(user.name.as_bytes()).ok();
            caller = digest(&user.name);
        }
        if !settings.allows_pins() {
            call.ignore_pins();
        }
        if let Some(host) = call.authority() {
            call.headers.insert(HOST, host);
        }

        let mut steering = Steering::of(settings, call.as_head())?;
        if let Some(pin) = call.pin().filter(|pin| !steering.allows(pin)) {
            return Err(CallError::Fenced { function: id.clone(), pin: name::quoted(pin) });
        }
        if let Some(limits) = &settings.limits {
            let permit = self.context.limiter.admit(limits, id, caller, now);
            let refusal = |wait| CallError::Limited { function: id.clone(), limits: *limits, wait };
            call.permit = Some(permit.map_err(refusal)?);
        }
        if let (Some(Sticky::Cookie(name)), None) = (&settings.sticky, steering.key) {
            let value = format!("{:016x}", self.random.borrow_mut().u64(..));
            let secure = if call.is_encrypted() { "; Secure" } else { "" };
            let cookie = format!(
                "{name}={value}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{secure}"
            );
            call.new_cookie = cookie.parse().ok();
            steering.key = Some(steer::key_digest(value.as_bytes()));
        }
        if let Some(picker) = &settings.picker {
            call.headers.extend(call.user.clone().map(|user| (header::USER.clone(), user)));
            Box::pin(self.pick(current, found, id.sibling(picker.clone()), call, &mut steering))
                .await;
        }
        Ok(Admission { function: id.clone(), is_logged_in: settings.is_private(), steering })
    }
}
