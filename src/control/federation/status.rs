//! The federation at a glance: backends, the routing file, drift, and every function's copies.

use std::sync::Arc;

use tokio::time::Instant;

use super::copies;
use crate::backend::State;
use crate::config::{BackendName, NamespaceRule};
use crate::control::Control;
use crate::control::api::Asked;
use crate::control::report::{self, BackendStatus, ConfigStatus, Finding, Status};
use crate::inventory::View;
use crate::model::{Function, Site};
use crate::openfaas::{FunctionId, Version};
use crate::policy::converge::{Drift, Kind};
use crate::policy::namespace;
use crate::policy::resolve::{self, Found};
use crate::telemetry::Totals;

const MAX_LISTED_DRIFT: usize = 1_000;
/// The error itself may name other users and backends.
const ERROR_FOR_TENANTS: &str = "it has an error, which an admin can see";

impl Control {
    pub(in crate::control) fn status(&self, asked: &Asked) -> Status {
        let (view, user) = (&*asked.view, &*asked.user);
        let (config, history) = (view.config(), self.reloads.history());
        let totals = self.tallies.totals(|_| false);
        let sites = config.backends.iter().filter(|backend| asked.sees(&backend.name));
        let sites = sites.filter_map(|backend| view.snapshot.sites.get(&backend.name));

        let mut drift = self.all_drift(view).filter(|(id, drift)| may_know(asked, id, drift));
        let listed = drift.by_ref().take(MAX_LISTED_DRIFT);
        let listed: Vec<Finding> = listed.map(|(id, drift)| finding(asked, id, drift)).collect();
        let in_full = |error| if user.is_unrestricted() { error } else { ERROR_FOR_TENANTS.into() };
        Status {
            version: Version::OURS.release.to_owned(),
            user: user.name.to_string(),
            role: user.role.name().to_owned(),
            time_ms: jiff::Timestamp::now().as_millisecond(),
            sealed: !view.keys.is_empty(),
            config: ConfigStatus {
                hash: config.hash.clone(),
                loaded_at: history.loaded_at,
                error: history.error.map(in_full),
            },
            backends: sites.filter_map(|site| backend_status(asked, site, &totals)).collect(),
            functions: visible(asked).count(),
            drift_total: listed.len() + drift.count(),
            drift: listed,
        }
    }

    pub(in crate::control) fn overview(&self, asked: &Asked) -> Vec<report::Function> {
        let mut functions: Vec<&Arc<Function>> = visible(asked).collect();
        functions.sort_unstable_by_key(|function| &function.id);
        let entry = |function: &Arc<Function>| {
            let sees = |backend: &BackendName| asked.sees(backend);
            let leader = Found { function, revision: None }.leader_among(sees)?;
            let seen = function.revisions.iter().filter(|own| resolve::is_seen(own, sees));
            Some(report::Function {
                name: function.id.name.to_string(),
                namespace: function.id.namespace.to_string(),
                revisions: if function.has_revisions() { seen.count() } else { 0 },
                copies: copies::of(asked, &asked.view, function, leader),
            })
        };
        functions.into_iter().filter_map(entry).collect()
    }

    pub(in crate::control) fn all_drift<'a>(
        &'a self,
        view: &'a View,
    ) -> impl Iterator<Item = (&'a FunctionId, Drift)> {
        let snapshot = &view.snapshot;
        let unsettled = snapshot.unsettled.iter().filter_map(|id| snapshot.entry(id));
        let of_functions = unsettled.flat_map(move |function| {
            self.reconciler.drift(view, function).into_iter().map(|drift| (&function.id, drift))
        });
        let is_missing = |id: &&FunctionId| snapshot.function(&id.namespace, &id.name).is_none();
        let dangling = view.config().releases.keys().filter(is_missing).map(|id| {
            (
                id,
                Drift::new(
                    Kind::Release,
                    None,
                    None,
                    "`releases` names it, but it is not deployed",
                ),
            )
        });
        of_functions.chain(dangling)
    }
}

/// That a copy is wanted on the user's backend is no reason to tell of a function that is hidden.
fn may_know(asked: &Asked, id: &FunctionId, drift: &Drift) -> bool {
    if !asked.user.has_namespace(&id.namespace)
        || drift.backend.as_ref().is_some_and(|backend| !asked.sees(backend))
    {
        return false;
    }
    let Some(function) = asked.view.snapshot.entry(id) else { return true };
    let is_granted = |backend: &BackendName| asked.user.has_backend(backend);
    let is_held = drift.backend.is_some() && matches!(drift.kind, Kind::Removing | Kind::Conflict);
    let mut revisions = function.revisions.iter();
    is_held
        || match revisions.find(|revision| revision.tag == drift.revision) {
            Some(revision) => resolve::is_seen(revision, is_granted),
            None if function.exists() => function.copies().any(|copy| is_granted(copy.backend())),
            None => function.removed.iter().all(|copy| is_granted(copy.backend())),
        }
}

/// A route may now want a function in a namespace that is not the user's to know of.
fn finding(asked: &Asked, id: &FunctionId, mut drift: Drift) -> Finding {
    let function = asked.view.snapshot.entry(id).filter(|_| drift.kind == Kind::Namespace);
    let rule = function.and_then(|function| namespace::displacement(asked.view.config(), function));
    if matches!(rule, Some(NamespaceRule::Named(name)) if !asked.user.has_namespace(&name)) {
        drift.detail =
            "it keeps its namespace, though the routing file now gives it another".into();
    }
    Finding::of(id, drift)
}

fn is_visible(asked: &Asked, function: &Function) -> bool {
    asked.user.has_namespace(&function.id.namespace)
        && function.copies().any(|copy| asked.sees(copy.backend()))
}

fn visible(asked: &Asked) -> impl Iterator<Item = &Arc<Function>> {
    asked.view.snapshot.functions().filter(|function| is_visible(asked, function))
}

fn backend_status(asked: &Asked, site: &Site, totals: &Totals) -> Option<BackendStatus> {
    let (view, settings) = (&*asked.view, &*site.config);
    let backend = view.backend(site.name())?;
    let state = backend.health.state(Instant::now(), view.config().sync.beat());
    let own_silence = |names: &[Arc<str>]| names.iter().find_map(|name| site.silence_in(name));
    let silence = asked.user.namespaces.as_deref().map_or(site.any_silence(), own_silence);
    let (health, reason) = match (state, silence) {
        (State::Down(cause), _) => ("down", cause),
        _ if !site.tried => ("unknown", "it has not answered yet".to_owned()),
        (_, Some(cause)) => ("degraded", format!("it cannot be listed: {cause}")),
        (State::Returning, None) => ("returning", "its share of calls is rising".to_owned()),
        (State::Up | State::Unknown, None) => ("healthy", String::new()),
    };
    let kind = site.kind.as_ref().map(|kind| {
        format!("{} {}", kind.name, if kind.has_gateway { "gateway" } else { "provider" })
    });
    let holds =
        |function: &&Arc<Function>| function.copies().any(|copy| copy.backend() == site.name());
    let tally = totals.backends.get(site.name()).cloned().unwrap_or_default();
    Some(BackendStatus {
        name: site.name().to_string(),
        health: health.to_owned(),
        reason,
        kind: kind.unwrap_or_else(|| "unknown".to_owned()),
        labels: settings.labels.clone(),
        drain: settings.drain,
        probe_ms: backend.health.probe_time().map(|time| time.as_secs_f64() * 1e3),
        inflight: backend.inflight(),
        max_inflight: settings.max_inflight,
        functions: match asked.user.namespaces {
            None => site.functions,
            Some(_) => visible(asked).filter(holds).count(),
        },
        max_functions: settings.max_functions,
        calls: tally.attempts.count(),
        errors: tally.errors,
        seconds: tally.attempts.seconds,
    })
}
