//! The state of each copy of a revision, in one word.

use tokio::time::Instant;

use crate::api::context::RequestContext;
use crate::api::report::CopyReport;
use crate::config::BackendName;
use crate::inventory::Reading;
use crate::model::{Function, InstanceState, InstanceStatus, Readiness, Revision};
use crate::policy::converge::{self, PlanOptions};

/// Those that it has, and those that it awaits.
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
        let word = match (status, instance.readiness()) {
            _ if !reach.takes_calls() => "unreachable",
            _ if !reach.is_listed() && ejection.is_some() => "ejected",
            _ if !reach.is_listed() => "stale",
            (InstanceStatus::Conflict(_), _) => "conflict",
            (InstanceStatus::Old, _) => "old",
            (InstanceStatus::Outside, _) => "outside",
            _ if wanted.as_ref().is_some_and(|wanted| !wanted.contains(backend)) => "surplus",
            (_, Readiness::Starting) => "starting",
            _ if ejection.is_some() => "ejected",
            _ if state.has_old_secret => "secret-old",
            (_, Readiness::Ready) => "ready",
            (_, Readiness::Cold) => "cold",
        };
        CopyReport {
            cause: ejection.map(|cause| cause.to_string()),
            replicas: instance.replicas,
            available: if reach.takes_calls() { instance.available } else { 0 },
            ..report(backend, word)
        }
    });
    let missing =
        wanted.iter().flatten().filter(|name| function.is_managed() && revision.on(name).is_none());
    let all = held.chain(missing.map(|backend| report(backend, "pending")));
    all.filter(|copy| context.sees(&copy.backend)).collect()
}

fn report(backend: &BackendName, state: &str) -> CopyReport {
    CopyReport {
        backend: backend.to_string(),
        state: state.to_owned(),
        cause: None,
        replicas: 0,
        available: 0,
    }
}
