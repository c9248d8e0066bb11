//! One backend's health and counts, as far as they concern a user.

use std::sync::Arc;

use tokio::time::Instant;

use crate::api::context::RequestContext;
use crate::api::report::{BackendStatus, Health};
use crate::backend::HealthState;
use crate::model::{BackendState, Function, InnerFederation, Knowledge, Provider};
use crate::telemetry::Traffic;

const SLOW: &str = "its listings take longer than timeouts.list, so answers go by the last one";
const BEHIND_GATEWAY: &str =
    "it is a federator that has a gateway in front, so nothing on it is repaired; use its own URL";

pub fn status(
    context: &RequestContext,
    backend: &BackendState,
    traffic: &Traffic,
) -> Option<BackendStatus> {
    let (view, settings) = (&*context.view, &*backend.config);
    let live = view.backend(backend.name())?;
    let state = live.health.state(Instant::now(), view.config().sync.probe_interval());
    let inner = backend.inner.as_deref().map(|inner| within_grant(context, inner.clone()));
    let queue_trouble =
        || Some(format!("its queue keeps failing: {}", live.health.queue_failure()?));
    let trouble = inner_trouble(backend, inner.as_ref())
        .or_else(|| listing_trouble(context, backend))
        .or_else(queue_trouble);
    let (health, reason) = match (state, trouble) {
        (HealthState::Down(cause), _) => (Health::Down, cause),
        (_, Some(trouble)) => (Health::Degraded, trouble),
        _ if !backend.was_tried_whole() => (Health::Unknown, "it has not answered yet".to_owned()),
        (HealthState::Returning, None) => {
            (Health::Returning, "its share of calls is rising".to_owned())
        }
        _ if is_slow(context, backend) => (Health::Slow, SLOW.to_owned()),
        (HealthState::Up | HealthState::Unknown, None) => (Health::Healthy, String::new()),
    };
    let kind = backend.platform.as_ref().map(|kind| {
        format!("{} {}", kind.name, if kind.has_gateway { "gateway" } else { "provider" })
    });
    let copies_here = |function: &Arc<Function>| {
        function.instances().filter(|instance| instance.backend() == backend.name()).count()
    };
    let counts = traffic.attempts.get(backend.name()).copied().unwrap_or_default();
    Some(BackendStatus {
        name: backend.name().to_string(),
        health,
        reason,
        kind: kind.unwrap_or_else(|| "unknown".to_owned()),
        labels: settings.labels.clone(),
        drain: settings.drain,
        probe_ms: live.health.probe_time().map(|time| time.as_secs_f64() * 1e3),
        inflight: live.inflight(),
        max_inflight: settings.max_inflight,
        functions: match context.user.namespaces {
            None => backend.usage.functions,
            Some(_) => context.functions().map(copies_here).sum(),
        },
        max_functions: settings.max_functions,
        calls: counts.calls,
        errors: counts.errors,
        seconds: counts.seconds,
        unread: is_unread(context, backend),
        inner,
    })
}

/// What cannot be read of a backend, in the user's namespaces.
fn listing_trouble(context: &RequestContext, backend: &BackendState) -> Option<String> {
    if let Some(cause) = backend.layout.doubt() {
        return backend.was_tried.then(|| format!("it cannot be listed: {cause}"));
    }
    let tried = || {
        let all = backend.namespaces.iter();
        all.filter(|(name, state)| state.was_tried && context.user.has_namespace(name))
    };
    let of_functions = tried().find_map(|(name, state)| {
        Some(format!("it cannot be listed: in {name}, {}", state.functions.doubt()?))
    });
    let of_secrets = || {
        tried().filter(|(_, state)| state.secrets != Knowledge::not_read_yet()).find_map(|(name, state)| {
            let cause = state.secrets.doubt()?;
            Some(format!(
                "its secrets in {name} cannot be listed, so repairs there wait; see its log: {cause}"
            ))
        })
    };
    of_functions.or_else(of_secrets)
}

fn inner_trouble(backend: &BackendState, inner: Option<&InnerFederation>) -> Option<String> {
    if !backend.layout.is_current() || backend.provider() != Some(Provider::Federator) {
        return None;
    }
    match inner {
        Some(inner) => inner.trouble(backend.name()),
        // A gateway does not pass on the request for the inner federation's state.
        None => Some(BEHIND_GATEWAY.to_owned()),
    }
}

/// Hides an inner federation's reasons and drift from a user who has only some namespaces, since
/// they may be about other users' namespaces.
fn within_grant(context: &RequestContext, mut federation: InnerFederation) -> InnerFederation {
    if context.user.namespaces.is_some() {
        federation.drift = 0;
        for backend in &mut federation.backends {
            backend.reason.clear();
            backend.inner = backend.inner.take().map(|inner| within_grant(context, inner));
        }
    }
    federation
}

fn is_slow(context: &RequestContext, backend: &BackendState) -> bool {
    backend.namespaces.iter().any(|(name, state)| state.is_slow && context.user.has_namespace(name))
}

fn is_unread(context: &RequestContext, backend: &BackendState) -> bool {
    let mut granted =
        backend.namespaces.iter().filter(|(name, _)| context.user.has_namespace(name));
    backend.layout.is_unread() || granted.any(|(_, state)| state.functions.is_unread())
}
