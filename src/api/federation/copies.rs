//! The state of each copy of a revision, in one word.

use crate::api::context::RequestContext;
use crate::api::report;
use crate::inventory::Reading;
use crate::model::{Function, InstanceState, InstanceStatus, Readiness, Revision};
use crate::policy::converge::{self, PlanOptions};

/// Those that it has, and those that it awaits.
pub fn of(
    context: &RequestContext,
    view: &Reading,
    function: &Function,
    revision: &Revision,
) -> Vec<report::CopyReport> {
    let snapshot = &view.snapshot;
    let wanted = snapshot
        .unsettled
        .contains(&function.id)
        .then(|| converge::wanted(view.evidence(), revision, PlanOptions::default()).wanted);
    let state = revision.instances.iter().map(|InstanceState { instance, status, .. }| {
        let backend = instance.backend();
        let is_away = !view.reach(backend, &function.id.namespace).is_listed();
        let state = match (status, instance.readiness()) {
            _ if is_away => "unreachable",
            (InstanceStatus::Conflict(_), _) => "conflict",
            (InstanceStatus::Old, _) => "old",
            (InstanceStatus::Outside, _) => "outside",
            _ if wanted.as_ref().is_some_and(|wanted| !wanted.contains(backend)) => "surplus",
            (_, Readiness::Ready) => "ready",
            (_, Readiness::Cold) => "cold",
            (_, Readiness::Starting) => "starting",
        };
        (backend, state, instance.replicas, if is_away { 0 } else { instance.available })
    });
    let missing = wanted.iter().flatten().filter(|name| revision.on(name).is_none());
    let all = state.chain(missing.map(|backend| (backend, "pending", 0, 0)));
    all.filter(|(backend, ..)| context.sees(backend))
        .map(|(backend, state, replicas, available)| report::CopyReport {
            backend: backend.to_string(),
            state: state.to_owned(),
            replicas,
            available,
        })
        .collect()
}
