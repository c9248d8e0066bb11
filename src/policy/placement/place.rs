//! Chooses the backends, inside a fence, that should hold a copy.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{BackendConfig, BackendName, Copies};
use crate::model::{Evidence, Fence, PlacementInput, Snapshot, Usage};

/// The usage of some backends, with copies counted that they do not show yet.
pub type UsageTable = BTreeMap<BackendName, Usage>;

/// The usage that each backend shows.
pub fn usage_of(snapshot: &Snapshot) -> UsageTable {
    snapshot.backends.iter().map(|state| (state.name().clone(), state.usage)).collect()
}

/// Why a backend inside the fence gets no copy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SkipReason {
    #[error("it is draining")]
    Draining,
    #[error("it is full: max_functions is {0}")]
    Functions(u32),
    #[error("it is full: the function would take it past max_memory")]
    Memory,
    #[error("the function is larger than its max_function_memory")]
    TooLarge,
    #[error("it is full by its own quota")]
    Refused,
    #[error("it has no namespace {0}, or forbids it")]
    Namespace(Arc<str>),
    #[error("it is not answering")]
    Silent,
    #[error("there are enough copies without it")]
    Enough,
}

/// What [`place`] is asked about one revision, by a deploy or by the reconciler's plan.
pub struct PlacementRequest<'a> {
    pub input: &'a PlacementInput,
    pub fence: &'a Fence,
    /// Where the last write wanted copies.
    pub intended: &'a [BackendName],
    /// Where copies were last seen.
    pub holders: &'a [BackendName],
    /// The backends that have said that they are full.
    pub refused: &'a [BackendName],
    /// Takes the place of the snapshot's figures.
    pub usage: Option<&'a UsageTable>,
    /// Whether no user's deploy is asking. An outage or a lower size limit then moves no copy.
    pub is_background: bool,
}

/// The answer of [`place`]. Each of the fence's backends that the routing file has is in exactly
/// one of the lists.
#[derive(Debug, Default)]
pub struct Placed {
    /// In the fence's order.
    pub wanted: Vec<BackendName>,
    pub skipped: Vec<(BackendName, SkipReason)>,
}

/// A backend's claim to a copy, the strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// The function was there before a deploy that could not see it.
    Home,
    /// The last write wanted a copy there.
    Intended,
    /// A copy was last seen there.
    Holds,
    /// It is silent, so it may hold a copy. Making another would let an outage move a function.
    MayHold,
    HasRoom,
    /// It is away during a deploy, which takes it only for want of another backend.
    Silent,
}

/// A backend that could hold a copy. Candidates sort by priority, and then in the fence's order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    priority: Priority,
    position: usize,
    name: BackendName,
}

/// Wants every backend in the fence that can hold a copy. If the fence gives a number of copies,
/// only that many are wanted, by their [`Priority`].
///
/// A backend that the snapshot does not know counts as empty and answering.
pub fn place(evidence: Evidence<'_>, request: &PlacementRequest<'_>) -> Placed {
    let config = evidence.config();
    let mut skipped = Vec::new();
    let mut candidates = Vec::new();
    for backend in request.fence.backends.iter().filter_map(|name| config.backend(name)) {
        match priority(backend, evidence, request) {
            Ok(priority) => {
                let position = candidates.len();
                candidates.push(Candidate { priority, position, name: backend.name.clone() });
            }
            Err(reason) => skipped.push((backend.name.clone(), reason)),
        }
    }
    if let Copies::Count(count) = request.fence.copies {
        candidates.sort();
        let surplus = candidates.split_off(count.min(candidates.len()));
        for Candidate { priority, name, .. } in surplus {
            let reason =
                if priority == Priority::Silent { SkipReason::Silent } else { SkipReason::Enough };
            skipped.push((name, reason));
        }
        candidates.sort_by_key(|candidate| candidate.position);
    }
    Placed { wanted: candidates.into_iter().map(|candidate| candidate.name).collect(), skipped }
}

/// A backend's claim to a copy, or why it can have none.
fn priority(
    backend: &BackendConfig,
    evidence: Evidence<'_>,
    request: &PlacementRequest<'_>,
) -> Result<Priority, SkipReason> {
    let (name, namespace) = (&backend.name, &request.input.id.namespace);
    let (holds, is_intended) = (request.holders.contains(name), request.intended.contains(name));
    let is_silent = if request.is_background {
        evidence.is_silent(name, namespace)
    } else {
        evidence.is_away(name, namespace)
    };
    // A copy that is there already, or may be, needs no more room.
    let stays = holds || (is_intended && is_silent);
    let is_too_large =
        backend.max_function_memory.is_some_and(|max| request.input.peak_memory > max);

    if request.refused.contains(name) {
        return Err(SkipReason::Refused);
    } else if is_too_large && !(stays && request.is_background) {
        return Err(SkipReason::TooLarge);
    } else if !stays {
        room(backend, evidence, request)?;
    }
    Ok(if request.fence.homes.contains(name) {
        Priority::Home
    } else if is_intended {
        Priority::Intended
    } else if holds {
        Priority::Holds
    } else if !is_silent {
        Priority::HasRoom
    } else if request.is_background {
        Priority::MayHold
    } else {
        Priority::Silent
    })
}

/// Whether a backend can take one more function.
fn room(
    backend: &BackendConfig,
    evidence: Evidence<'_>,
    request: &PlacementRequest<'_>,
) -> Result<(), SkipReason> {
    let input = request.input;
    let state = evidence.snapshot.backends.get(&backend.name);
    let planned = request.usage.and_then(|usage| usage.get(&backend.name));
    let usage = planned.or(state.map(|state| &state.usage));
    let Usage { functions, memory } = usage.copied().unwrap_or_default();
    if state.is_some_and(|backend| backend.lacks(&input.id.namespace)) {
        Err(SkipReason::Namespace(input.id.namespace.clone()))
    } else if backend.drain {
        Err(SkipReason::Draining)
    } else if let Some(max) = backend.max_functions.filter(|max| functions >= *max as usize) {
        Err(SkipReason::Functions(max))
    } else if backend.max_memory.is_some_and(|max| memory.saturating_add(input.memory) > max) {
        Err(SkipReason::Memory)
    } else {
        Ok(())
    }
}
