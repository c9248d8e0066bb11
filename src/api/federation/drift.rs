//! The drift that a user may know of.

use std::collections::BTreeMap;

use super::next_step;
use crate::api::Api;
use crate::api::context::RequestContext;
use crate::api::report::Finding;
use crate::config::{BackendName, NamespaceRule};
use crate::inventory::Reading;
use crate::model::Function;
use crate::openfaas::FunctionId;
use crate::policy::converge::{Drift, DriftKind};
use crate::policy::placement::namespace;
use crate::policy::routing::resolve;

/// The most entries in each list of the status.
pub const MAX_LISTED: usize = 1_000;

/// The drift that one user may know of, for the status. All of it is counted, and the first
/// [`MAX_LISTED`] findings are listed.
#[derive(Default)]
pub struct DriftSummary {
    pub total: usize,
    pub listed: Vec<Finding>,
    /// By namespace: how much is about functions that no federator deployed.
    pub unmanaged: BTreeMap<String, usize>,
}

impl DriftSummary {
    fn add(&mut self, finding: impl FnOnce() -> Finding) {
        self.total += 1;
        if self.listed.len() < MAX_LISTED {
            self.listed.push(finding());
        }
    }
}

impl Api {
    pub(super) fn drift_summary(&self, context: &RequestContext) -> DriftSummary {
        let (view, mut summary) = (&context.view, DriftSummary::default());
        for (id, drift) in self.reconciler.secret_drift(view) {
            let is_seen = drift.backend.as_ref().is_none_or(|backend| context.sees(backend));
            if context.user.has_namespace(&id.namespace) && is_seen {
                summary.add(|| Finding::of(&id, drift));
            }
        }
        // Only users with every backend see these, since the detail may name any backend.
        for (id, drift) in self.reconciler.lost_drift() {
            if context.user.has_namespace(&id.namespace) && context.user.backends.is_none() {
                summary.add(|| Finding::of(&id, drift));
            }
        }
        for (id, drift) in self.all_drift(view).filter(|(id, drift)| may_know(context, id, drift)) {
            let function = view.snapshot.function(&id.namespace, &id.name);
            let is_unmanaged = function.is_some_and(|function| !function.is_managed());
            if is_unmanaged && drift.kind != DriftKind::Release {
                *summary.unmanaged.entry(id.namespace.to_string()).or_default() += 1;
            }
            summary.add(|| finding(context, id, drift));
        }
        summary
    }

    pub(super) fn findings_of(
        &self,
        context: &RequestContext,
        function: &Function,
    ) -> Vec<Finding> {
        let (view, id) = (&context.view, &function.id);
        if !view.snapshot.unsettled.contains(id) {
            return Vec::new();
        }
        let drift = self.reconciler.drift(view.evidence(), function).into_iter();
        drift
            .filter(|drift| may_know(context, id, drift))
            .map(|drift| finding(context, id, drift))
            .collect()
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
            let detail = "`releases` names it, but it is not deployed";
            (id, Drift::new(DriftKind::Release, None, None, detail))
        });
        of_functions.chain(dangling)
    }
}

/// Whether the user may be told of `drift`. A function that is hidden from the user stays hidden,
/// even if a copy of it is wanted on one of the user's backends.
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
    if is_held {
        return true;
    }
    match function.revisions.iter().find(|revision| revision.tag == drift.revision) {
        Some(revision) => resolve::is_seen(revision, is_granted),
        None if function.exists() => {
            function.instances().any(|instance| is_granted(instance.backend()))
        }
        None => function.removed.iter().all(|instance| is_granted(instance.backend())),
    }
}

/// Turns `drift` into a finding whose detail names nothing outside the user's grant.
fn finding(context: &RequestContext, id: &FunctionId, mut drift: Drift) -> Finding {
    // A route may now want the function in a namespace that is not the user's to know of.
    if drift.kind == DriftKind::Namespace
        && let Some(function) = context.view.snapshot.entry(id)
        && let Some(NamespaceRule::Named(name)) =
            namespace::displacement(context.view.config(), function)
        && !context.user.has_namespace(&name)
    {
        drift.detail =
            "it keeps its namespace, though the routing file now gives it another".into();
    }
    // The backend that the copy differs from may be hidden too.
    if drift.kind == DriftKind::Differs && context.user.backends.is_some() {
        drift.detail = "it runs another image than a namesake does".into();
    }
    let next_step = next_step::of(id, &drift);
    Finding { next_step, ..Finding::of(id, drift) }
}
