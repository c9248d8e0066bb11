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
use super::{marks, revisions, routes, unreadable};
use crate::config::Config;
use crate::model::{
    CallPolicy, Evidence, Function, Holdings, Observations, PlacementInput, Revision,
    RevisionTable, Revisions, Stop,
};

/// Returns `None` if there is nothing left to know of the function.
pub fn derive(
    evidence: Evidence<'_>,
    observations: Observations,
    memory: &Memory<'_>,
) -> Option<Function> {
    let holdings = holdings(evidence, observations, memory);
    let table = revisions::build(evidence, &holdings, memory);
    let calls = call_policy(evidence.config(), &holdings, &table);
    let holdings = Holdings { marks: marks::unspent(evidence, &holdings), ..holdings };
    let is_known =
        holdings.exists() || !holdings.marks.is_empty() || !holdings.intruders.is_empty();
    is_known.then_some(Function { holdings, table, calls })
}

/// Sorts the copies into slots, and makes a revision of each slot. The marks gain those of each
/// move that has just completed.
fn holdings(evidence: Evidence<'_>, observations: Observations, memory: &Memory<'_>) -> Holdings {
    let Observations { id, slots: copies_by_name, marks, decided } = observations;
    let mut marks = marks::merge(marks, decided, memory.marks());
    let copies = SortedCopies::new(evidence, &id, copies_by_name, &marks);
    let slots = copies.slots(evidence, &id);

    let keepers = Keepers::of_slots(evidence, &id, &slots);
    let stages = revisions::decide_stages(evidence.config(), &slots, &marks, &keepers);
    let duties = Duties::new(evidence, memory, &slots, &keepers);
    let mut revisions = Revisions::with_capacity(slots.len());
    for (slot, stage) in slots.into_iter().zip(stages) {
        let Roster { on_duty, has_arrived, can_serve, new_marks } = duties.roster(&slot, &marks);
        marks.extend(new_marks);
        revisions.push(Revision { slot, on_duty, can_serve, has_arrived, stage });
    }

    let SortedCopies { removed, mut intruders, .. } = copies;
    intruders.retain(|intruder| intruder.function() == id);
    Holdings { id, revisions, removed, intruders, marks }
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
