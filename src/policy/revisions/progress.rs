//! Why a revision takes no calls, and what a rollout is waiting for.

use super::judge::Hold;
use super::{current_position, is_canary, share, stages};
use crate::config::{BackendName, percent};
use crate::model::{Evidence, Function, Instance, Readiness, Revision, Stage, Stop, Trial};
use crate::policy::keepers::Keepers;
use crate::policy::unreadable;

/// What keeps a rollout's calls from being compared. `is_up` tells of a backend's probes.
pub fn obstacle(
    evidence: Evidence<'_>,
    function: &Function,
    trial: &Trial,
    is_up: impl Fn(&BackendName) -> bool,
) -> Option<Hold> {
    let canary = &function.revisions[trial.canary];
    let answers = |instance: &&std::sync::Arc<Instance>| {
        is_up(instance.backend()) && !evidence.is_away(instance.backend(), &function.id.namespace)
    };
    let answering = canary.own_instances().filter(answers).count();
    if is_pinned(evidence, function) {
        Some(Hold::Pinned)
    } else if Keepers::of(evidence, function).is_any_unread() {
        Some(Hold::MarksUnread)
    } else if answering == 0 || !function.revisions[trial.current].can_serve {
        Some(Hold::Outage)
    } else {
        trial.chance.is_none().then_some(Hold::Unready)
    }
}

/// Why a revision does not, and will not by itself, take all the calls that name none.
pub fn why_not_current(
    evidence: Evidence<'_>,
    function: &Function,
    position: usize,
) -> Option<String> {
    if let Some(cause) = unreadable::lock_cause(function) {
        return Some(Stop::Locked(cause).to_string());
    }
    let revision = function.revisions.get(position).filter(|_| function.has_revisions())?;
    if let Some(cause) = revision.newest.unreadable_because() {
        let slot = &revision.newest.name;
        return Some(format!("{cause}. Deploy it again, or remove {slot}"));
    }
    let has_all = share(&function.table.current, position) >= 100.0;
    let current = current_position(function).map(|at| (at, &function.revisions[at]));
    let release =
        format!("`faas-federated release {} {}` makes it current", function.id, revision.name());
    let why = match (revision.stage, current) {
        _ if is_pinned(evidence, function) && has_all => return None,
        (Stage::Withdrawn(why), _) => format!("withdrawn, since {why}"),
        _ if is_pinned(evidence, function) => Hold::Pinned.to_string(),
        (Stage::OnTrial(_), Some(_)) => return None,
        (Stage::OnTrial(_), None) => Hold::MarksUnread.to_string(),
        (Stage::Replaced, _) => {
            "a later deploy or release replaced it before its rollout had ended".to_owned()
        }
        (_, Some((at, _))) if at == position => {
            let canary = (0..function.revisions.len())
                .find(|other| *other != at && has_share(function, *other))?;
            format!(
                "the canary {} has a share; `faas-federated rollback {}` withdraws it",
                function.revisions[canary].name(),
                function.id
            )
        }
        (Stage::Canary(canary_share, _), _) if is_canary(function, position) => {
            format!("it is a canary, at {}%; {release}", percent(canary_share))
        }
        (_, current) => {
            let (_, current) = current?;
            let deployed = revision.generation();
            let why = if stages::release_of(&function.marks, current) > Some(deployed) {
                "was released after it"
            } else if current.generation() > deployed {
                "was deployed after it"
            } else {
                "is a higher or more stable version"
            };
            format!("{} {why}; {release}", current.name())
        }
    };
    Some(why)
}

/// The first of the `wanted` backends on which a revision's last deploy is not ready, in words.
pub fn why_not_ready(
    evidence: Evidence<'_>,
    revision: &Revision,
    wanted: &[BackendName],
) -> Option<String> {
    let why = |backend: &BackendName| {
        let copy = revision.newest_copies().find(|state| state.instance.backend() == backend);
        Some(match copy.map(|state| state.readiness) {
            _ if evidence.is_away(backend, &revision.input.id.namespace) => {
                format!("{backend} is not answering")
            }
            None => format!("{backend} does not have it yet"),
            Some(Readiness::Starting) => format!("it is starting on {backend}"),
            Some(Readiness::Cold)
                if evidence.snapshot.backends.capabilities(backend).no_replicas_means_dead =>
            {
                format!("it is not running on {backend}")
            }
            Some(Readiness::Ready | Readiness::Cold) => return None,
        })
    };
    if revision.stamp().is_some() {
        return wanted.iter().find_map(why);
    }
    // Nobody has asked for more copies of a function that no federator deployed.
    revision.newest_copies().map(|state| state.instance.backend()).find_map(why)
}

fn has_share(function: &Function, position: usize) -> bool {
    let is_idle =
        matches!(function.revisions[position].stage, Stage::Canary(0, _) | Stage::OnTrial(_));
    is_canary(function, position) && !is_idle
}

fn is_pinned(evidence: Evidence<'_>, function: &Function) -> bool {
    evidence.config().release(&function.id).is_some_and(|release| release.current.is_some())
}
