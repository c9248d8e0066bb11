//! What a copy whose stamp cannot be read means for its function. The usual cause is a wrong key.
//!
//! Such a copy never takes a call, since its stamp may hold a fence or a login. Its
//! [claim](crate::model::Claim) says which deploy it is of, and the first row that fits decides
//! whether the function's other copies may serve.
//!
//! | Beside the copy there is | Standing | The function |
//! |---|---|---|
//! | A later sealed deploy in the same slot | Replaced | Serves, and the copy is repaired |
//! | A later sealed deploy that was made over unreadable copies | Replaced | Serves |
//! | A sealed copy of the same deploy | Damaged | Serves, but is not repaired |
//! | Nothing of the above | Unknown | Is *locked*: it takes no calls |

use crate::config::{Role, User};
use crate::model::stamp::DecodeError;
use crate::model::{Evidence, Holdings, Instance};
use crate::openfaas::FunctionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Replaced,
    Damaged,
    Unknown,
}

/// Why the function takes no calls, if it is locked. Its last deploy may be the unreadable one,
/// and older code must not serve in that deploy's place.
pub fn lock_cause(function: &Holdings) -> Option<DecodeError> {
    let mut unknown = copies(function).filter(|copy| standing(function, copy) == Standing::Unknown);
    unknown.next()?.unreadable_because()
}

/// Why the lock keeps this user from deploying or removing the function, if it does. If only this
/// federator's key is wrong, either write would take the function from all the other federators.
pub fn lock_against(user: &User, function: &Holdings) -> Option<DecodeError> {
    if user.role == Role::Admin {
        return None;
    }
    lock_cause(function)
}

/// Whether a deploy by this user takes the place of the function's unreadable copies. An admin's
/// deploy also takes the place of those that a silent backend may turn out to hold.
pub fn is_recovery(evidence: Evidence<'_>, user: &User, id: &FunctionId) -> bool {
    let function = evidence.snapshot.function(&id.namespace, &id.name);
    let has_unreadable = function.is_some_and(|function| copies(function).next().is_some());
    let may_have_unseen = evidence.silent_in(&id.namespace).next().is_some();
    has_unreadable || user.role == Role::Admin && may_have_unseen
}

/// Whether a release mark that no key signed may have withdrawn some of the function's revisions.
///
/// Only plain stamps need this: where a stamp is sealed, that stamp shows whether the key is right.
pub fn has_unverified_release(evidence: Evidence<'_>, function: &Holdings) -> bool {
    if function.revisions.iter().any(|revision| revision.newest.is_sealed()) {
        return false;
    }
    let id = &function.id;
    let backends = evidence.snapshot.backends.iter();
    let mut namespaces = backends.filter_map(|backend| backend.namespace(&id.namespace));
    namespaces.any(|state| state.secret_names.unverified.contains_key(&id.name))
}

/// Whether a repair could overwrite a deploy that this federator cannot read.
pub fn stops_repairs(function: &Holdings) -> bool {
    copies(function).any(|copy| standing(function, copy) != Standing::Replaced)
}

/// The function's copies whose stamps cannot be read.
pub fn copies(function: &Holdings) -> impl Iterator<Item = &Instance> {
    function.all_instances().map(AsRef::as_ref).filter(|copy| copy.is_unreadable())
}

/// Whether the deploy of `newer` has taken the place of the unreadable `copy`.
pub fn is_replaced_by(copy: &Instance, newer: &Instance) -> bool {
    let Some(stamp) = newer.stamp() else { return false };
    if !newer.is_sealed() {
        return false;
    }
    match copy.claimed_generation() {
        Some(claimed) => {
            claimed < stamp.rank.generation && (stamp.recovers || newer.name == copy.name)
        }
        None => stamp.recovers,
    }
}

fn standing(function: &Holdings, copy: &Instance) -> Standing {
    let newest_copies = || function.revisions.iter().map(|revision| &*revision.newest);
    let is_readable_twin = |newest: &Instance| {
        newest.name == copy.name
            && newest.is_sealed()
            && newest.generation() >= copy.claimed_generation()
    };
    if newest_copies().any(|newest| is_replaced_by(copy, newest)) {
        Standing::Replaced
    } else if newest_copies().any(is_readable_twin) {
        Standing::Damaged
    } else {
        Standing::Unknown
    }
}
