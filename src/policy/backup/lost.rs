//! What goes with a silent backend that the routing file drops.
//!
//! Such a backend is taken to be lost, so its functions are deployed elsewhere from its last
//! listing. A backend that answers is only leaving the federation, and keeps its functions.

use super::save::save;
use crate::config::{BackendName, Config};
use crate::model::{Evidence, Function, Revision, SavedFunction, tag};
use crate::policy::renames::Renames;

/// The revisions of `function` whose last deploy is only on silent backends that `after` lacks,
/// with the function's releases. `None` if there are none that have a deploy request.
pub fn lost_with_backends(
    before: Evidence<'_>,
    after: &Config,
    renames: &Renames,
    function: &Function,
) -> Option<SavedFunction> {
    let is_lost = |backend: &BackendName| {
        after.backend(renames.new_name(backend)).is_none()
            && before.is_away(backend, &function.id.namespace)
            && !before.may_hide_a_removal(backend, &function.id.namespace)
    };
    let has_lost_all =
        |revision: &Revision| revision.newest_copies().all(|copy| is_lost(copy.instance.backend()));
    if !function.revisions.iter().any(has_lost_all) {
        return None;
    }
    let mut saved = save(before, function);
    saved.revisions.retain(|revision| {
        let slot = tag::slot(&function.id.name, revision.revision.as_deref());
        function.revision_in(&slot).is_some_and(has_lost_all)
    });
    (!saved.revisions.is_empty()).then_some(saved)
}
