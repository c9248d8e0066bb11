//! Decides the marks of a user's `release` or `rollback`.

use crate::config::{Config, Share, User};
use crate::model::stamp::DecodeError;
use crate::model::{Fact, Function, Generation, Mark, ReleaseStep, Revision, Role, Withdrawal};
use crate::openfaas::FunctionId;
use crate::openfaas::name::{listed, quoted};
use crate::policy::placement::admit;

/// What a user asks of a function's revisions.
#[derive(Clone, Debug)]
pub enum ReleaseRequest {
    /// Makes a revision current or, with a share, a canary.
    Release { tag: String, share: Option<Share> },
    /// Undoes the last deploy or release, unless that is withdrawn already.
    Rollback,
}

/// What a request comes to, as [`plan`] decides it.
pub struct ReleasePlan<'a> {
    /// The revision that is released or withdrawn.
    pub revision: &'a Revision,
    /// They are to be stored in this order. Empty if a rollback has nothing left to undo.
    pub marks: Vec<Mark>,
}

/// Why [`plan`] refuses a request, in the words that the user sees.
#[derive(Debug, thiserror::Error)]
pub enum ReleaseError {
    #[error(
        "function {0} is deployed without revisions. To keep them from its next deploy on, give \
         its route `revisions: true`"
    )]
    NoRevisions(FunctionId),
    #[error("the name of function {0} is no DNS label, so its release cannot be recorded")]
    Name(FunctionId),
    #[error(
        "function {0} is also on a backend that you may not use, so nothing was changed. Ask an \
         admin to make this change"
    )]
    NotYours(FunctionId),
    #[error("function {function} has no revision {tag}. The choices are: {choices}")]
    Unknown { function: FunctionId, tag: String, choices: String },
    #[error("revision {tag} cannot be released: {cause}. Deploy it again")]
    Unreadable { tag: String, cause: DecodeError },
    #[error(
        "function {0} has no other revision that can be current and take the rest of the calls; \
         release one first, with `faas-federated release {0} REVISION`"
    )]
    Alone(FunctionId),
    #[error(
        "function {0} has no revision that was current before its present one. Choose one from \
         `faas-federated revisions {0}`, and run `faas-federated release {0} REVISION`. If the last \
         deploy reused its tag, deploy the earlier image again"
    )]
    NothingEarlier(FunctionId),
}

/// The marks of a request, which all have this `generation`.
pub fn plan<'a>(
    config: &Config,
    user: &User,
    function: &'a Function,
    request: &ReleaseRequest,
    generation: Generation,
) -> Result<ReleasePlan<'a>, ReleaseError> {
    let id = || function.id.clone();
    if !admit::may_write(user, config, function) {
        return Err(ReleaseError::NotYours(id()));
    } else if !function.has_revisions() {
        return Err(ReleaseError::NoRevisions(id()));
    }
    let (revision, changes) = match request {
        ReleaseRequest::Release { tag, share } => {
            let (revision, step) = release(function, tag, *share)?;
            (revision, vec![(revision, step)])
        }
        ReleaseRequest::Rollback => {
            rollback(function).ok_or_else(|| ReleaseError::NothingEarlier(id()))?
        }
    };
    let mut marks = Vec::new();
    for (changed, step) in changes {
        let mark = Mark::new(Fact::release(id(), changed.newest.name.clone(), step), generation);
        marks.extend(mark.within(user.backends.as_ref()));
    }
    if marks.iter().any(|mark| mark.unsigned_name().is_none()) {
        return Err(ReleaseError::Name(id()));
    }
    Ok(ReleasePlan { revision, marks })
}

/// A revision, and what its new mark says.
type Change<'a> = (&'a Revision, ReleaseStep);

fn release<'a>(
    function: &'a Function,
    tag: &str,
    share: Option<Share>,
) -> Result<Change<'a>, ReleaseError> {
    const SHOWN: usize = 20;
    let position = function.position_of(tag).ok_or_else(|| ReleaseError::Unknown {
        function: function.id.clone(),
        tag: quoted(tag),
        choices: listed(
            function.revisions.iter().take(SHOWN).map(|revision| function.exact_name(revision)),
        ),
    })?;
    let revision = &function.revisions[position];
    if let Some(cause) = revision.newest.unreadable_because() {
        return Err(ReleaseError::Unreadable { tag: quoted(tag), cause });
    }
    let mut others = function.revisions.iter().filter(|other| other.name() != revision.name());
    match share {
        None => Ok((revision, ReleaseStep::Current)),
        Some(share) if others.any(|other| other.role.may_stand_in()) => {
            Ok((revision, ReleaseStep::Share(share)))
        }
        Some(_) => Err(ReleaseError::Alone(function.id.clone())),
    }
}

/// The revision of the last deploy or release, and the changes that undo that.
///
/// | That revision is | The rollback |
/// |---|---|
/// | Withdrawn or replaced already | Changes nothing |
/// | Current | Withdraws it, and returns to the previous one. `None` if there is none. |
/// | Anything else | Withdraws it |
///
/// The withdrawal is stored first, so a rollback that is cut short is still safe to repeat.
fn rollback(function: &Function) -> Option<(&Revision, Vec<Change<'_>>)> {
    let undone = function.last_changed()?;
    if undone.role.is_out() {
        return Some((undone, Vec::new()));
    }
    let mut changes = vec![(undone, ReleaseStep::Withdrawn(Withdrawal::Rollback))];
    if undone.role == Role::Current {
        let previous = function.with_role(Role::Previous)?;
        let heir = function.table.heir.map(|position| &function.revisions[position]);
        let is_heir = heir.is_some_and(|heir| heir.role == Role::Previous);
        // Only a release keeps a canary that has ended from getting its share back.
        let could_revive_a_canary = function.with_role(Role::FormerCanary).is_some();
        if !is_heir || could_revive_a_canary {
            changes.push((previous, ReleaseStep::Current));
        }
    }
    Some((undone, changes))
}
