//! Derives a [`Function`] from its copies and marks, and from what is remembered of it.
//!
//! | File | Answers |
//! |---|---|
//! | `memory` | What is carried over from the previous snapshot? |
//! | `slots` | Which slots do the copies make up, and what is the fence of each? |
//! | `precedence` | Which copy in a slot is the newest, and which are old or in conflict? |
//! | `duties` | Which copies take a revision's calls? Start here to follow a move. |
//! | `inputs` | When must a function be derived again? |
//!
//! Which *revision* takes a call is decided in [`revisions`].

mod duties;
mod inputs;
mod memory;
mod precedence;
mod slots;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use self::duties::{Duties, Roster};
pub use self::inputs::{depends_on_silence, is_unchanged_by_reload};
pub use self::memory::Memory;
pub use self::precedence::is_stamp_misplaced;
use self::slots::SortedCopies;
pub use self::slots::placement_input;
use super::keepers::Keepers;
use super::marks::MarksBySlot;
use super::revisions::Roles;
use super::{marks, revisions, routes, unreadable};
use crate::config::Config;
use crate::model::{
    CallPolicy, Evidence, Function, Holdings, KnownMark, Mark, Observations, PlacementInput,
    Revision, RevisionTable, Revisions, Stop,
};

/// Returns `None` if there is nothing left to know of the function.
pub fn derive(
    evidence: Evidence<'_>,
    observations: Observations,
    memory: &Memory<'_>,
) -> Option<Function> {
    let (holdings, roles) = holdings(evidence, observations, memory);
    let table = revisions::build(evidence, &holdings, &roles, memory);
    let calls = call_policy(evidence.config(), &holdings, &table);
    let holdings = Holdings { marks: marks::unspent(evidence, &holdings), ..holdings };
    let is_known =
        holdings.exists() || !holdings.marks.is_empty() || !holdings.intruders.is_empty();
    is_known.then_some(Function { holdings, table, calls })
}

/// Sorts the copies into slots, and makes a revision of each slot. The marks gain those of each
/// move that has just completed, and of each decision that no mark records yet.
fn holdings(
    evidence: Evidence<'_>,
    observations: Observations,
    memory: &Memory<'_>,
) -> (Holdings, Roles) {
    let Observations { id, slots: copies_by_name, marks, decided } = observations;
    let mut marks = marks::merge(marks, decided, memory.marks());
    let marks_by_slot = MarksBySlot::new(&marks);
    let copies = SortedCopies::new(evidence, &id, copies_by_name, &marks_by_slot);
    let slots = copies.slots(evidence, &id);

    let keepers = Keepers::of_slots(evidence, &id, &slots);
    let roles = revisions::decide_roles(evidence.config(), &slots, &marks_by_slot, &keepers);
    let duties = Duties::new(evidence, memory, &slots, &keepers);
    let mut new_marks: Vec<Mark> = Vec::new();
    for (slot, (role, _)) in slots.iter().zip(&roles.of_slots) {
        new_marks.extend(revisions::marks_to_record(slot, *role, &marks_by_slot, &keepers));
    }
    let mut revisions = Revisions::with_capacity(slots.len());
    for (slot, &(role, career)) in slots.into_iter().zip(&roles.of_slots) {
        let Roster { on_duty, has_arrived, completed_move } = duties.roster(&slot, &marks_by_slot);
        new_marks.extend(completed_move);
        revisions.push(Revision { slot, on_duty, has_arrived, role, career });
    }
    marks.extend(new_marks.into_iter().map(KnownMark::decided));

    let SortedCopies { removed, mut intruders, .. } = copies;
    intruders.retain(|intruder| intruder.function() == id);
    (Holdings { id, revisions, removed, intruders, marks }, roles)
}

/// `None` if nothing steers or guards the function's calls.
fn call_policy(
    config: &Config,
    function: &Holdings,
    table: &RevisionTable,
) -> Option<Box<CallPolicy>> {
    let main = function.main_revision(&table.current);
    let main_first = main.into_iter().chain(&function.revisions);
    let inputs: SmallVec<[&PlacementInput; 2]> =
        main_first.map(|revision| &revision.input).collect();
    let mut policy = routes::calls(config, &inputs);
    if let Some(cause) = unreadable::lock_cause(function) {
        policy.stop = Some(Stop::Locked(cause));
    }
    (policy != CallPolicy::default()).then(|| Box::new(policy))
}
