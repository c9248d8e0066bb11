//! The state of each copy of a revision, in one word.

use crate::control::api::Asked;
use crate::control::report;
use crate::inventory::View;
use crate::model::{Function, Held, Readiness, Revision, Standing};
use crate::policy::converge::{self, Mandate};

/// Those that it has, and those that it awaits.
pub fn of(
    asked: &Asked,
    view: &View,
    function: &Function,
    revision: &Revision,
) -> Vec<report::Copy> {
    let snapshot = &view.snapshot;
    let wanted = snapshot.unsettled.contains(&function.id).then(|| {
        converge::wanted(view.config(), &snapshot.sites, revision, Mandate::default()).wanted
    });
    let held = revision.copies.iter().map(|Held { copy, standing, .. }| {
        let backend = copy.backend();
        let is_away = snapshot.sites.is_silent(backend, &function.id.namespace)
            || view.backend(backend).is_some_and(|backend| backend.health.is_down());
        let state = match (standing, copy.readiness()) {
            _ if is_away => "unreachable",
            (Standing::Conflict(_), _) => "conflict",
            (Standing::Old, _) => "old",
            (Standing::Outside, _) => "outside",
            _ if wanted.as_ref().is_some_and(|wanted| !wanted.contains(backend)) => "surplus",
            (_, Readiness::Ready) => "ready",
            (_, Readiness::Cold) => "cold",
            (_, Readiness::Starting) => "starting",
        };
        (backend, state, copy.replicas, if is_away { 0 } else { copy.available })
    });
    let missing = wanted.iter().flatten().filter(|name| revision.on(name).is_none());
    let all = held.chain(missing.map(|backend| (backend, "pending", 0, 0)));
    all.filter(|(backend, ..)| asked.sees(backend))
        .map(|(backend, state, replicas, available)| report::Copy {
            backend: backend.to_string(),
            state: state.to_owned(),
            replicas,
            available,
        })
        .collect()
}
