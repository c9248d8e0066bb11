//! The state of each copy of a revision, in one word.

use tokio::time::Instant;

use crate::api::context::RequestContext;
use crate::api::report::{CopyReport, CopyState};
use crate::config::BackendName;
use crate::inventory::Reading;
use crate::model::{Function, InstanceState, InstanceStatus, Readiness, Revision};
use crate::policy::converge::{self, PlanOptions};

/// The copies that `revision` has, and those that it awaits, on the backends that the user sees.
pub fn of(
    context: &RequestContext,
    view: &Reading,
    function: &Function,
    revision: &Revision,
) -> Vec<CopyReport> {
    let is_unsettled = view.snapshot.unsettled.contains(&function.id);
    let wanted = is_unsettled
        .then(|| converge::wanted(view.evidence(), revision, PlanOptions::default()).wanted);
    let held = revision.instances.iter().map(|state| {
        let InstanceState { instance, status, .. } = state;
        let backend = instance.backend();
        let reach = view.reach(backend, &function.id.namespace);
        let ejection = view.ejection(revision, state, Instant::now());
        // Several states may fit. The first wins.
        let shown = match (status, instance.readiness()) {
            _ if !reach.takes_calls() => CopyState::Unreachable,
            _ if !reach.is_listed() && ejection.is_some() => CopyState::Ejected,
            _ if !reach.is_listed() => CopyState::Stale,
            (InstanceStatus::Conflict(_), _) => CopyState::Conflict,
            (InstanceStatus::Old, _) => CopyState::Old,
            (InstanceStatus::Outside, _) => CopyState::Outside,
            _ if wanted.as_ref().is_some_and(|wanted| !wanted.contains(backend)) => {
                CopyState::Surplus
            }
            (_, Readiness::Starting) => CopyState::Starting,
            _ if ejection.is_some() => CopyState::Ejected,
            _ if state.has_old_secret => CopyState::SecretOld,
            (_, Readiness::Ready) => CopyState::Ready,
            (_, Readiness::Cold) => CopyState::Cold,
        };
        CopyReport {
            cause: ejection.map(|cause| cause.to_string()),
            replicas: instance.replicas,
            available: if reach.takes_calls() { instance.available } else { 0 },
            ..report(backend, shown)
        }
    });
    let missing =
        wanted.iter().flatten().filter(|name| function.is_managed() && revision.on(name).is_none());
    let all = held.chain(missing.map(|backend| report(backend, CopyState::Pending)));
    all.filter(|copy| context.sees(&copy.backend)).collect()
}

fn report(backend: &BackendName, state: CopyState) -> CopyReport {
    CopyReport { backend: backend.to_string(), state, cause: None, replicas: 0, available: 0 }
}
