//! Where a call would go. `method`, `path` and `header` in the query describe it.

use std::collections::BTreeSet;

use http::header::{CONTENT_LENGTH, UPGRADE};
use http::{HeaderMap, HeaderName, Method};
use tokio::time::Instant;

use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::error::ApiError;
use crate::api::report::{CallPlan, CallSettingsReport, Explanation};
use crate::config::{BackendName, CallRule};
use crate::inventory::Reading;
use crate::model::{CallPolicy, Function, InstanceState, Revision, TrafficSplit};
use crate::openfaas::header;
use crate::openfaas::name::{listed, quoted};
use crate::policy::routing::narrow::Confines;
use crate::policy::routing::rank::CallOptions;
use crate::policy::routing::reasons;
use crate::policy::routing::resolve::{self, Found};
use crate::policy::routing::rules::CallHead;
use crate::policy::routing::steer::Steering;

const MAX_HEADERS: usize = 100;

impl Api {
    pub(super) fn explain_call(
        &self,
        context: &RequestContext,
        view: &Reading,
        Found { function, revision: in_name }: Found<'_, '_>,
        explanation: &mut Explanation,
    ) -> Result<(), ApiError> {
        let settings = function.calls.as_deref().cloned().unwrap_or_default();
        explanation.troubles = troubles(context, view, function);

        let Some(steering) = steer(context, &settings, explanation)? else { return Ok(()) };
        let headers = headers(context)?;

        let pinned = |name: &HeaderName| {
            if settings.ignores_pins {
                return None;
            }
            headers.get(name)?.to_str().ok()
        };
        if let Some(pin) = pinned(&header::BACKEND).filter(|pin| !steering.allows(pin)) {
            explanation.call_refusal =
                Some(format!("its rule does not allow the backend {}", quoted(pin)));
            return Ok(());
        }
        let name = steering.revision_name(function, in_name.or(pinned(&header::REVISION)));
        let whole = match resolve::select(&view.snapshot, function, name) {
            Ok(split) => split,
            Err(refusal) => {
                explanation.call_refusal = Some(refusal.to_string());
                return Ok(());
            }
        };
        let confines =
            Confines { steering: &steering, pin: pinned(&header::BACKEND), is_queued: false };
        let mut split: TrafficSplit =
            view.narrowed(function, whole, confines).unwrap_or_else(|| whole.clone());
        let mut random = fastrand::Rng::new();
        // A sticky key decides the call's revision, so only that revision is shown.
        if steering.key.is_some()
            && let Some(side) = steering.choose(function, &split, &mut random)
        {
            split = TrafficSplit::only(side);
        }
        let options = steering.options(CallOptions {
            pin: pinned(&header::BACKEND),
            path: context.parameter("path")?.unwrap_or_default(),
            is_websocket: headers.get(UPGRADE).is_some_and(header::names_websocket),
            body_bytes: declared_length(&headers).unwrap_or(0),
            near: &self.settings.near,
            is_typical: true,
            ..CallOptions::default()
        });
        let sees = |backend: &BackendName| context.sees(backend);
        for position in split.sharers() {
            let revision: &Revision = &function.revisions[position];
            let order = view.rank(revision, options, Instant::now(), &mut random);
            let backends = order.tries.iter().map(|(target, _)| target.instance.backend());
            let ejection = |target: &InstanceState| {
                view.failure(revision, target, Instant::now()).map(|cause| cause.to_string())
            };
            let reasons = reasons::of(view.config(), revision, options.near, &order, ejection);
            let reasons = reasons.into_iter().filter(|(name, _)| sees(name));
            if resolve::is_seen(revision, sees) {
                explanation.calls.push(CallPlan {
                    revision: revision.tag.as_deref().map(str::to_owned),
                    share: split.percent_of(position),
                    backends: backends.filter(|name| sees(name)).map(ToString::to_string).collect(),
                    reasons: reasons.map(|(name, reason)| (name.to_string(), reason)).collect(),
                });
            }
        }
        Ok(())
    }
}

/// What is wrong with the function's calls as a whole.
fn troubles(context: &RequestContext, view: &Reading, function: &Function) -> Vec<String> {
    let unserved = view.unserved(function, Instant::now());
    let unserved = unserved.map(|unserved| unserved.describe(|backend| context.sees(backend)));
    let holders: BTreeSet<&BackendName> = function.instances().map(|copy| copy.backend()).collect();
    let queues = holders.into_iter().filter(|name| context.sees(name)).filter_map(|name| {
        let cause = view.backend(name)?.health.queue_failure()?;
        Some(format!("the queue of {name} keeps failing: {cause}"))
    });
    unserved.into_iter().chain(queues).collect()
}

/// Notes the call settings, and the rules that the call meets, in `explanation`. If the call would
/// be refused, it notes why and returns `None`.
pub fn steer(
    context: &RequestContext,
    settings: &CallPolicy,
    explanation: &mut Explanation,
) -> Result<Option<Steering>, ApiError> {
    explanation.call_settings = report(context, settings);
    if let Some(stop) = &settings.stop {
        explanation.call_refusal = Some(stop.for_users());
        return Ok(None);
    }
    let method = context.parsed("method", "a method")?.unwrap_or(Method::POST);
    let target = context.parameter("path")?.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = headers(context)?;
    let steering =
        Steering::of(settings, CallHead { method: &method, path, query, headers: &headers });
    match &steering {
        Ok(steering) => explanation.rules_met.clone_from(&steering.rules),
        Err(refusal) => explanation.call_refusal = Some(refusal.to_string()),
    }
    Ok(steering.ok())
}

fn report(context: &RequestContext, settings: &CallPolicy) -> CallSettingsReport {
    let rule = |CallRule { when, backends, revision }: &CallRule| {
        let backends = backends.as_ref().map(|names| {
            format!("only to {}", listed(names.iter().filter(|name| context.sees(name))))
        });
        let revision = revision.as_ref().map(|name| format!("to revision {name}"));
        let effects: Vec<String> = backends.into_iter().chain(revision).collect();
        format!(
            "{when}: {}",
            if effects.is_empty() { "as usual".into() } else { effects.join(", and ") }
        )
    };
    let limits: Vec<String> = settings.limits.iter().map(ToString::to_string).collect();
    CallSettingsReport {
        rules: settings.rules().map(rule).collect(),
        cors: settings.cors.as_ref().map(ToString::to_string),
        sticky: settings.sticky.as_ref().map(ToString::to_string),
        picker: settings.picker.as_deref().map(str::to_owned),
        ignores_pins: settings.ignores_pins,
        private: settings.is_private,
        limits: (!limits.is_empty()).then(|| limits.join("; ")),
        timeout: settings.timeout.map(|time| humantime::format_duration(time).to_string()),
    }
}

fn declared_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

fn headers(context: &RequestContext) -> Result<HeaderMap, ApiError> {
    let mut headers = HeaderMap::new();
    for text in context.parameters("header").take(MAX_HEADERS) {
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        let parsed = name.trim().parse::<HeaderName>().ok().zip(value.trim().parse().ok());
        let (name, value) = parsed.ok_or_else(|| {
            ApiError::Invalid(format!("{} is no header, or its value is not valid", quoted(name)))
        })?;
        headers.append(name, value);
    }
    Ok(headers)
}
