//! The drift that a user may know of.

use std::collections::BTreeMap;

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

/// Of each list in the status.
pub const MAX_LISTED: usize = 1_000;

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
        self.listed.extend((self.listed.len() < MAX_LISTED).then(finding));
    }
}

impl Api {
    pub(super) fn drift_summary(&self, context: &RequestContext) -> DriftSummary {
        let (view, mut summary) = (&context.view, DriftSummary::default());
        for (id, drift) in self.reconciler.secret_drift(view) {
            let is_seen = drift.backend.as_ref().is_none_or(|own| context.sees(own));
            if context.user.has_namespace(&id.namespace) && is_seen {
                summary.add(|| Finding::of(&id, drift));
            }
        }
        for (id, drift) in self.all_drift(view).filter(|(id, drift)| may_know(context, id, drift)) {
            let function = view.snapshot.function(&id.namespace, &id.name);
            if function.is_some_and(|own| !own.is_managed()) && drift.kind != DriftKind::Release {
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
            .filter(|own| may_know(context, id, own))
            .map(|own| finding(context, id, own))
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
