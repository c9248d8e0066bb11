//! Why a revision takes no calls, and what a rollout is waiting for.

use super::judge::Hold;
use crate::config::{BackendName, percent};
use crate::model::{
    Evidence, Function, InstanceState, Lag, LagCause, Readiness, Revision, Role, Stop, Trial,
};
use crate::policy::keepers::Keepers;

/// What keeps a rollout's calls from being judged. `answers` tells whether a backend is up and listed.
pub fn obstacle(
    evidence: Evidence<'_>,
    function: &Function,
    trial: &Trial,
    answers: impl Fn(&BackendName) -> bool,
) -> Option<Hold> {
    let canary = &function.revisions[trial.canary];
    let is_in_reach = canary.own_instances().any(|copy| answers(copy.backend()));
    let can_either_serve = canary.can_serve() || function.revisions[trial.current].can_serve();
    if is_pinned(evidence, function) {
        Some(Hold::Pinned)
    } else if Keepers::of(evidence, function).is_any_unread() {
        Some(Hold::MarksUnread)
    } else if !is_in_reach || !can_either_serve {
        Some(Hold::Outage)
    } else {
        trial.chance.is_none().then_some(Hold::Unready)
    }
}

/// Why a revision does not, and will not by itself, take all the calls that name none. `current`
/// is the revision with that role.
pub fn why_not_current(
    evidence: Evidence<'_>,
    function: &Function,
    position: usize,
    current: Option<&Revision>,
) -> Option<String> {
    if let Some(stop @ Stop::Locked(_)) =
        function.calls.as_ref().and_then(|calls| calls.stop.as_ref())
    {
        return Some(stop.to_string());
    }
    if !function.has_revisions() {
        return None;
    }
    let revision = function.revisions.get(position)?;
    if let Some(cause) = revision.newest.unreadable_because() {
        let slot = &revision.newest.name;
        return Some(format!("{cause}. Deploy it again, or remove {slot}"));
    }
    let is_pinned = is_pinned(evidence, function);
    let name = function.exact_name(revision);
    let release = format!("`faas-federated release {} {name}` makes it current", function.id);
    let why = match revision.role {
        _ if is_pinned && function.table.current.percent_of(position) >= 100.0 => return None,
        Role::Withdrawn(why) => format!("withdrawn, since {why}"),
        _ if is_pinned => Hold::Pinned.to_string(),
        Role::OnTrial(_) if current.is_some() => return None,
        Role::OnTrial(_) => Hold::MarksUnread.to_string(),
        Role::Replaced => {
            "a later deploy or release replaced it before it had become current".to_owned()
        }
        Role::Current => {
            let mut revisions = function.revisions.iter();
            let canary = revisions.find(|other| matches!(other.role, Role::Canary(1..)))?;
            format!(
                "the canary {} has a share; {release} and ends that",
                function.exact_name(canary)
            )
        }
        Role::Canary(share) => format!("it is a canary, at {}%; {release}", percent(share)),
        Role::Previous | Role::Spare | Role::FormerCanary => {
            let current = current?;
            let why = why_preferred(current, revision);
            format!("{} {why}; {release}", function.exact_name(current))
        }
    };
    Some(why)
}

/// The `wanted` backends on which a revision's last deploy is not known to be ready, and the
/// backends below those. The ones that may lack the deploy come first.
pub fn lags(evidence: Evidence<'_>, revision: &Revision, wanted: &[BackendName]) -> Vec<Lag> {
    let mut lags = Vec::new();
    for backend in expected_backends(revision, wanted) {
        let copy = last_deploy_on(revision, backend);
        let capabilities = evidence.snapshot.backends.capabilities(backend);
        let cause = match copy {
            _ if evidence.is_away(backend, &revision.input.id.namespace) => LagCause::Away,
            None => LagCause::Missing,
            Some(copy) if !copy.instance.reported_lags.is_empty() => {
                lags.extend_from_slice(&copy.instance.reported_lags);
                continue;
            }
            Some(copy) => match copy.readiness {
                Readiness::Starting => LagCause::Starting,
                Readiness::Cold if capabilities.no_replicas_means_dead => LagCause::Stopped,
                Readiness::Ready | Readiness::Cold => continue,
            },
        };
        lags.push(Lag::new(backend.to_string(), cause));
    }
    lags.sort_by_key(|lag| !lag.is_unwritten());
    lags
}

/// The first backend that is up and cannot run a canary, and so holds back its promotion.
pub fn lag_of_canary(
    evidence: Evidence<'_>,
    canary: &Revision,
    wanted: &[BackendName],
) -> Option<Lag> {
    lags(evidence, canary, wanted).into_iter().find(|lag| lag.cause != LagCause::Away)
}

/// The `wanted` backends whose ready replicas may still be those of an earlier deploy. Kubernetes
/// keeps the old pods until the new ones are ready, and OpenFaaS counts both alike.
pub fn hiding_an_update<'a>(
    evidence: Evidence<'_>,
    revision: &Revision,
    wanted: &'a [BackendName],
) -> Vec<&'a BackendName> {
    let hides = |backend: &&BackendName| {
        let capabilities = evidence.snapshot.backends.capabilities(backend);
        let counts_old_replicas =
            !capabilities.update_destroys_copy && !capabilities.reports_updates;
        let copy = last_deploy_on(revision, backend);
        counts_old_replicas && copy.is_some_and(|copy| copy.instance.was_updated_in_place())
    };
    wanted.iter().filter(hides).collect()
}

/// Nobody has asked for more copies of a function that no federator deployed.
fn expected_backends<'a>(
    revision: &'a Revision,
    wanted: &'a [BackendName],
) -> Vec<&'a BackendName> {
    match revision.stamp() {
        Some(_) => wanted.iter().collect(),
        None => revision.newest_copies().map(|copy| copy.instance.backend()).collect(),
    }
}

fn last_deploy_on<'a>(revision: &'a Revision, backend: &BackendName) -> Option<&'a InstanceState> {
    revision.newest_copies().find(|copy| copy.instance.backend() == backend)
}

fn why_preferred(current: &Revision, other: &Revision) -> &'static str {
    if current.career.released > Some(other.generation()) {
        "was released after it"
    } else if current.generation() > other.generation() {
        "was deployed after it"
    } else {
        "is a higher or more stable version"
    }
}

fn is_pinned(evidence: Evidence<'_>, function: &Function) -> bool {
    evidence.config().release(&function.id).is_some_and(|release| release.current.is_some())
}
