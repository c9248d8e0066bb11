//! The federation at a glance: backends, the routing file, drift, and every function's copies.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::copies;
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::OldKeys;
use crate::api::report::{self, BackendStatus, ConfigStatus, Finding, Status};
use crate::backend::HealthState;
use crate::config::{BackendName, NamespaceRule, Team};
use crate::inventory::Reading;
use crate::model::Knowledge;
use crate::model::{BackendState, Function, InnerFederation, Provider};
use crate::openfaas::{FunctionId, Version};
use crate::policy::converge::{Drift, DriftKind, EarlierKeyUse};
use crate::policy::placement::namespace;
use crate::policy::routing::resolve::{self, Found};
use crate::telemetry::Totals;

const MAX_LISTED_DRIFT: usize = 1_000;
const SLOW: &str = "its listings take longer than timeouts.list, so answers go by the last one";
const TOO_OLD: &str = "it is a federator that is too old to be nested, or has a gateway in front, so nothing on it is repaired; upgrade it, and use its own URL";
/// The error itself may name other users and backends.
const ERROR_FOR_TENANTS: &str = "it has an error, which an admin can see";

impl Api {
    pub(in crate::api) fn status(&self, context: &RequestContext) -> Status {
        let (view, user) = (&context.view, &*context.user);
        let (config, history) = (view.config(), self.reloads.history());
        let totals = self.counters.totals(|_| false);
        let backends = config.backends.iter().filter(|backend| context.sees(&backend.name));
        let backends = backends.filter_map(|backend| view.snapshot.backends.get(&backend.name));

        let mut listed: Vec<Finding> = Vec::new();
        let mut drift_total = 0;
        let mut unmanaged_drift = BTreeMap::new();
        for (id, drift) in self.reconciler.secret_drift(view) {
            if user.has_namespace(&id.namespace)
                && drift.backend.as_ref().is_none_or(|own| context.sees(own))
            {
                drift_total += 1;
                listed.extend((listed.len() < MAX_LISTED_DRIFT).then(|| Finding::of(&id, drift)));
            }
        }
        for (id, drift) in self.all_drift(view).filter(|(id, drift)| may_know(context, id, drift)) {
            drift_total += 1;
            let is_unmanaged = view
                .snapshot
                .function(&id.namespace, &id.name)
                .is_some_and(|own| !own.is_managed());
            if is_unmanaged && drift.kind != DriftKind::Release {
                *unmanaged_drift.entry(id.namespace.to_string()).or_default() += 1;
            }
            listed.extend((listed.len() < MAX_LISTED_DRIFT).then(|| finding(context, id, drift)));
        }
        let in_full = |error| if user.is_unrestricted() { error } else { ERROR_FOR_TENANTS.into() };
        Status {
            version: Version::OURS.release.to_owned(),
            user: user.name.to_string(),
            role: user.role.name().to_owned(),
            time_ms: jiff::Timestamp::now().as_millisecond(),
            sealed: !view.keys.is_empty(),
            old_keys: old_keys(context),
            config: ConfigStatus {
                hash: config.hash.clone(),
                loaded_at: history.loaded_at,
                error: history.error.map(in_full),
                config_map: config.config_map_trouble.clone().filter(|_| user.is_unrestricted()),
            },
            backends: backends
                .filter_map(|backend| backend_status(context, backend, &totals))
                .collect(),
            functions: visible(context).count(),
            drift_total,
            unmanaged_drift,
            drift: listed,
            ejected: ejected(context),
            releases: self.releases(context),
            teams: config
                .teams
                .iter()
                .filter(|team| user.is_unrestricted() || *team.name() == user.name)
                .map(team_status)
                .collect(),
        }
    }

    fn releases(&self, context: &RequestContext) -> Vec<report::Progress> {
        let mut functions: Vec<&Arc<Function>> =
            visible(context).filter(|own| super::is_noteworthy(own)).collect();
        functions.sort_unstable_by_key(|function| (function.table.trial.is_none(), &function.id));
        let all = functions
            .into_iter()
            .filter_map(|own| self.visible_progress(context, &context.view, own));
        all.take(MAX_LISTED_DRIFT).collect()
    }

    pub(in crate::api) fn overview(&self, context: &RequestContext) -> Vec<report::FunctionReport> {
        let mut functions: Vec<&Arc<Function>> = visible(context).collect();
        functions.sort_unstable_by_key(|function| &function.id);
        let entry = |function: &Arc<Function>| {
            let sees = |backend: &BackendName| context.sees(backend);
            let main_revision = Found { function, revision: None }.main_revision_among(sees)?;
            let seen = function.revisions.iter().filter(|own| resolve::is_seen(own, sees));
            Some(report::FunctionReport {
                name: function.id.name.to_string(),
                namespace: function.id.namespace.to_string(),
                revisions: if function.has_revisions() { seen.count() } else { 0 },
                copies: copies::of(context, &context.view, function, main_revision),
            })
        };
        functions.into_iter().filter_map(entry).collect()
    }

    pub(in crate::api) fn all_drift<'a>(
        &'a self,
        view: &'a Reading,
    ) -> impl Iterator<Item = (&'a FunctionId, Drift)> {
        let snapshot = &view.snapshot;
        let unsettled = snapshot.unsettled.iter().filter_map(|id| snapshot.entry(id));
        let of_functions = unsettled.flat_map(move |function| {
            self.reconciler
                .drift(view.evidence(), function)
                .into_iter()
                .map(|drift| (&function.id, drift))
        });
        let is_missing = |id: &&FunctionId| snapshot.function(&id.namespace, &id.name).is_none();
        let dangling = view.config().all_releases().into_keys().filter(is_missing).map(|id| {
            (
                id,
                Drift::new(
                    DriftKind::Release,
                    None,
                    None,
                    "`releases` names it, but it is not deployed",
                ),
            )
        });
        of_functions.chain(dangling)
    }
}

fn team_status(team: &Team) -> report::TeamStatus {
    report::TeamStatus {
        name: team.name().to_string(),
        source: team.source.to_string(),
        known: team.is_known,
        routes: team.routes().count(),
        refused: team.refusals().collect(),
        trouble: team.trouble.clone(),
    }
}

/// That a copy is wanted on the user's backend is no reason to tell of a function that is hidden.
fn may_know(context: &RequestContext, id: &FunctionId, drift: &Drift) -> bool {
    if !context.user.has_namespace(&id.namespace)
        || drift.backend.as_ref().is_some_and(|backend| !context.sees(backend))
    {
        return false;
    }
    let Some(function) = context.view.snapshot.entry(id) else { return true };
    let is_granted = |backend: &BackendName| context.user.has_backend(backend);
    let is_held =
        drift.backend.is_some() && matches!(drift.kind, DriftKind::Removing | DriftKind::Conflict);
    let mut revisions = function.revisions.iter();
    is_held
        || match revisions.find(|revision| revision.tag == drift.revision) {
            Some(revision) => resolve::is_seen(revision, is_granted),
            None if function.exists() => {
                function.instances().any(|instance| is_granted(instance.backend()))
            }
            None => function.removed.iter().all(|instance| is_granted(instance.backend())),
        }
}

/// A route may now want a function in a namespace that is not the user's to know of.
fn finding(context: &RequestContext, id: &FunctionId, mut drift: Drift) -> Finding {
    let function = context.view.snapshot.entry(id).filter(|_| drift.kind == DriftKind::Namespace);
    let rule =
        function.and_then(|function| namespace::displacement(context.view.config(), function));
    if matches!(rule, Some(NamespaceRule::Named(name)) if !context.user.has_namespace(&name)) {
        drift.detail =
            "it keeps its namespace, though the routing file now gives it another".into();
    }
    // Nor is the name of the backend that it differs from.
    if drift.kind == DriftKind::Differs && context.user.backends.is_some() {
        drift.detail = "it runs another image than a namesake does".into();
    }
    Finding::of(id, drift)
}

fn is_visible(context: &RequestContext, function: &Function) -> bool {
    context.user.has_namespace(&function.id.namespace)
        && function.instances().any(|instance| context.sees(instance.backend()))
}

fn visible(context: &RequestContext) -> impl Iterator<Item = &Arc<Function>> {
    context.view.snapshot.functions().filter(|function| is_visible(context, function))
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
    inner.map_or(Some(TOO_OLD.to_owned()), |inner| inner.trouble(backend.name()))
}

/// Reasons and drift may be about other users' namespaces.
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

fn ejected(context: &RequestContext) -> Vec<Finding> {
    let ejections = context.view.ejections(Instant::now()).into_iter();
    let findings = ejections.filter_map(|(revision, target, cause)| {
        let id = &revision.input.id;
        let backend = target.instance.backend();
        (context.user.has_namespace(&id.namespace) && context.sees(backend)).then(|| Finding {
            namespace: id.namespace.to_string(),
            function: id.name.to_string(),
            revision: revision.tag.as_deref().map(str::to_owned),
            backend: Some(backend.to_string()),
            kind: "ejected".to_owned(),
            detail: cause.to_string(),
        })
    });
    let mut findings: Vec<Finding> = findings.collect();
    findings.sort();
    findings.truncate(MAX_LISTED_DRIFT);
    findings
}

/// `None` unless a rotation is under way.
fn old_keys(context: &RequestContext) -> Option<OldKeys> {
    if context.view.config().keys.len() < 2 || !context.user.is_unrestricted() {
        return None;
    }
    let found = EarlierKeyUse::of(context.view.evidence());
    Some(OldKeys {
        may_go: found.is_over(),
        copies: found.copies,
        marks: found.marks,
        unknown: found.unknown.iter().map(ToString::to_string).collect(),
    })
}

fn backend_status(
    context: &RequestContext,
    backend: &BackendState,
    totals: &Totals,
) -> Option<BackendStatus> {
    let (view, settings) = (&*context.view, &*backend.config);
    let live = view.backend(backend.name())?;
    let state = live.health.state(Instant::now(), view.config().sync.probe_interval());
    let inner = backend.inner.as_deref().map(|inner| within_grant(context, inner.clone()));
    let trouble =
        inner_trouble(backend, inner.as_ref()).or_else(|| listing_trouble(context, backend));
    let (health, reason) = match (state, trouble) {
        (HealthState::Down(cause), _) => ("down", cause),
        (_, Some(trouble)) => ("degraded", trouble),
        _ if !backend.was_tried_whole() => ("unknown", "it has not answered yet".to_owned()),
        (HealthState::Returning, None) => ("returning", "its share of calls is rising".to_owned()),
        _ if is_slow(context, backend) => ("slow", SLOW.to_owned()),
        (HealthState::Up | HealthState::Unknown, None) => ("healthy", String::new()),
    };
    let kind = backend.platform.as_ref().map(|kind| {
        format!("{} {}", kind.name, if kind.has_gateway { "gateway" } else { "provider" })
    });
    let holds = |function: &&Arc<Function>| {
        function.instances().any(|instance| instance.backend() == backend.name())
    };
    let counts = totals.backends.get(backend.name()).cloned().unwrap_or_default();
    Some(BackendStatus {
        name: backend.name().to_string(),
        health: health.to_owned(),
        reason,
        kind: kind.unwrap_or_else(|| "unknown".to_owned()),
        labels: settings.labels.clone(),
        drain: settings.drain,
        probe_ms: live.health.probe_time().map(|time| time.as_secs_f64() * 1e3),
        inflight: live.inflight(),
        max_inflight: settings.max_inflight,
        functions: match context.user.namespaces {
            None => backend.usage.functions,
            Some(_) => visible(context).filter(holds).count(),
        },
        max_functions: settings.max_functions,
        calls: counts.attempts.count(),
        errors: counts.errors,
        seconds: counts.attempts.seconds,
        inner,
    })
}
