//! The marks that keep a decision made, whatever is edited or removed afterwards.

use std::collections::BTreeSet;

use crate::model::{Fact, Mark, ReleaseStep, Role, Slot};
use crate::policy::keepers::Keepers;
use crate::policy::marks::{self, MarksBySlot};

/// The marks that a revision with this role should have, and lacks.
pub fn marks_to_record(
    slot: &Slot,
    role: Role,
    marks: &MarksBySlot<'_>,
    keepers: &Keepers<'_>,
) -> BTreeSet<Mark> {
    let about_slot = || marks.about(&slot.newest.name).map(|known| &known.mark);
    let in_force = about_slot().filter(|mark| marks::is_release_of(mark, slot));
    let mut wanted: BTreeSet<Mark> = in_force.filter_map(|mark| widened(mark, slot)).collect();

    // Without a mark, only the later deploy and the route's `rollout` say that it was replaced.
    if role == Role::Replaced && slot.newest.is_sealed() && !keepers.is_any_unread() {
        let fact =
            Fact::release(slot.input.id.clone(), slot.newest.name.clone(), ReleaseStep::Replaced);
        wanted.insert(Mark::new(fact, slot.generation()));
    }
    wanted.retain(|mark| !about_slot().any(|known| known == mark || known.replaces(mark)));
    wanted
}

/// A limited user's release names only that user's backends. If the revision may now move to
/// another, this is the same release for all backends.
fn widened(mark: &Mark, slot: &Slot) -> Option<Mark> {
    let could_be_left_behind = slot.fence.backends.iter().any(|backend| !mark.reaches(backend));
    could_be_left_behind.then(|| Mark { backends: None, ..mark.successor() })
}
