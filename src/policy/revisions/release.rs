//! Decides the marks of a user's `release` or `rollback`.

use super::candidate::{Candidate, base, previous};
use super::stages;
use crate::config::{Config, Share, User};
use crate::model::stamp::DecodeError;
use crate::model::{Fact, Function, Generation, Mark, ReleaseStep, Revision, Withdrawal};
use crate::openfaas::FunctionId;
use crate::openfaas::name::{listed, quoted};
use crate::policy::placement::admit;

/// What a user asks of a function's revisions.
#[derive(Clone, Debug)]
pub enum ReleaseRequest {
    /// Makes a revision current or, with a share, a canary.
    Release { tag: String, share: Option<Share> },
    /// Withdraws the live canaries or, if there are none, the current revision.
    Rollback,
}

/// Why [`plan`] refuses a request, in the words that the user sees.
#[derive(Debug, thiserror::Error)]
pub enum ReleaseError {
    #[error("function {0} is deployed without revisions")]
    NoRevisions(FunctionId),
    #[error("the name of function {0} is no DNS label, so its release cannot be recorded")]
    Name(FunctionId),
    #[error("function {0} is also on a backend that you may not use")]
    NotYours(FunctionId),
    #[error("function {function} has no revision {tag}. The choices are: {choices}")]
    Unknown { function: FunctionId, tag: String, choices: String },
    #[error("revision {tag} cannot be released: {cause}. Deploy it again")]
    Unreadable { tag: String, cause: DecodeError },
    #[error(
        "function {0} has no other revision that can be current and take the rest of the calls; release one first"
    )]
    Alone(FunctionId),
    #[error("function {0} has no canary, and no revision that was current before")]
    NothingEarlier(FunctionId),
}

/// Each revision that changes, and its mark. They are to be stored in this order.
pub fn plan<'a>(
    config: &Config,
    user: &User,
    function: &'a Function,
    request: &ReleaseRequest,
    generation: Generation,
) -> Result<Vec<(&'a Revision, Mark)>, ReleaseError> {
    let id = || function.id.clone();
    if !admit::may_write(user, config, function) {
        return Err(ReleaseError::NotYours(id()));
    } else if !function.has_revisions() {
        return Err(ReleaseError::NoRevisions(id()));
    }
    let changes = match request {
        ReleaseRequest::Release { tag, share } => vec![release(function, tag, *share)?],
        ReleaseRequest::Rollback => {
            rollback(function).ok_or_else(|| ReleaseError::NothingEarlier(id()))?
        }
    };
    let mut marks = Vec::new();
    for (revision, step) in changes {
        let mark = Mark::new(Fact::release(id(), revision.newest.name.clone(), step), generation);
        let parts = match &user.backends {
            Some(granted) => mark.limited_to(granted),
            None => vec![mark],
        };
        marks.extend(parts.into_iter().map(|mark| (revision, mark)));
    }
    if marks.iter().any(|(_, mark)| mark.unsigned_name().is_none()) {
        return Err(ReleaseError::Name(id()));
    }
    Ok(marks)
}

fn release<'a>(
    function: &'a Function,
    tag: &str,
    share: Option<Share>,
) -> Result<(&'a Revision, ReleaseStep), ReleaseError> {
    const SHOWN: usize = 20;
    let revision = function.tagged(tag).ok_or_else(|| ReleaseError::Unknown {
        function: function.id.clone(),
        tag: quoted(tag),
        choices: listed(function.revisions.iter().take(SHOWN).map(|revision| revision.name())),
    })?;
    if let Some(cause) = revision.newest.unreadable_because() {
        return Err(ReleaseError::Unreadable { tag: quoted(tag), cause });
    }
    let has_other = Candidate::all(function)
        .iter()
        .any(|candidate| candidate.tag != tag && candidate.is_regular());
    match share {
        None => Ok((revision, ReleaseStep::Current)),
        Some(share) if has_other => Ok((revision, ReleaseStep::Share(share))),
        Some(_) => Err(ReleaseError::Alone(function.id.clone())),
    }
}

fn rollback(function: &Function) -> Option<Vec<(&Revision, ReleaseStep)>> {
    const WITHDRAWN: ReleaseStep = ReleaseStep::Withdrawn(Withdrawal::Rollback);
    let candidates = Candidate::all(function);
    let mut all: Vec<&Candidate> = candidates.iter().collect();
    let releases = stages::releases(&function.marks, function.slots());
    let current = base(&all, &releases)?;
    let canaries =
        all.iter().filter(|candidate| candidate.live_share(current).is_some_and(|share| share > 0));
    let mut changes: Vec<_> = canaries.map(|candidate| (candidate.revision, WITHDRAWN)).collect();
    if !changes.is_empty() {
        return Some(changes);
    }
    let earlier = previous(&all, &releases, current)?;
    all.retain(|candidate| candidate.position != current.position);
    // Usually the withdrawal says it all, and is then one write that cannot be half done.
    let wakes_a_canary =
        all.iter().any(|candidate| candidate.live_share(earlier).is_some_and(|share| share > 0));
    if wakes_a_canary || base(&all, &releases).is_none_or(|next| next.position != earlier.position)
    {
        changes.push((earlier.revision, ReleaseStep::Current));
    }
    changes.push((current.revision, WITHDRAWN));
    Some(changes)
}
