//! Derives a [`Function`] from its copies and marks, and from what is remembered of it.
//!
//! | File | Answers |
//! |---|---|
//! | `memory` | What is carried over from the previous snapshot? |
//! | `slots` | Which revisions do the copies make up, and what is the fence of each? |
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

use self::duties::Duties;
pub use self::inputs::{depends_on_silence, is_unchanged_by_reload};
pub use self::memory::Memory;
pub use self::precedence::is_stamp_misplaced;
use self::slots::Slots;
pub use self::slots::placement_input;
use super::{marks, revisions, routes, unreadable};
use crate::config::Config;
use crate::model::{
    CallPolicy, Evidence, Function, Observations, PlacementInput, RevisionTable, Stop,
};

/// Returns `None` if there is nothing left to know of the function.
///
/// Each step reads the function as the steps before it have left it, and returns its decision.
/// Only this file writes those decisions into the function.
pub fn derive(
    evidence: Evidence<'_>,
    observations: Observations,
    memory: &Memory<'_>,
) -> Option<Function> {
    let function = observed(evidence, observations, memory);
    let function = with_duties(evidence, function, memory);
    let function = with_stages(evidence, function);
    let function = Function { table: revisions::build(evidence, &function, memory), ..function };
    let function = Function { calls: call_policy(evidence.config(), &function), ..function };
    let function = Function { marks: marks::unspent(evidence, &function), ..function };
    let is_known =
        function.exists() || !function.marks.is_empty() || !function.intruders.is_empty();
    is_known.then_some(function)
}

/// What exists: the revisions, their fences and the marks. Nothing in it takes a call yet.
fn observed(evidence: Evidence<'_>, observations: Observations, memory: &Memory<'_>) -> Function {
    let Observations { id, slots, marks, decided } = observations;
    let marks = marks::merge(marks, decided, memory.marks());
    let slots = Slots::new(evidence, &id, slots, &marks);
    let revisions = slots.revisions(evidence, &id);
    let Slots { removed, mut intruders, .. } = slots;
    intruders.retain(|intruder| intruder.function() == id);
    let table = RevisionTable::default();
    Function { id, revisions, table, calls: None, removed, intruders, marks }
}

/// Puts copies on duty, and adds the marks of each move that has just completed.
fn with_duties(evidence: Evidence<'_>, mut function: Function, memory: &Memory<'_>) -> Function {
    let duties = Duties::new(evidence, memory, &function);
    for revision in &mut function.revisions {
        let roster = duties.roster(revision, &function.marks);
        for (order, post) in (0..=u16::MAX).zip(roster.on_duty) {
            let state = &mut revision.instances[post.index];
            state.duty = post.duty;
            state.order = order;
        }
        revision.has_arrived = roster.has_arrived;
        revision.can_serve = roster.can_serve;
        function.marks.extend(roster.new_marks);
    }
    function
}

/// While revisions are off, the one revision stays regular.
fn with_stages(evidence: Evidence<'_>, mut function: Function) -> Function {
    if function.has_revisions() {
        let stages = revisions::decide_stages(evidence, &function);
        for (revision, stage) in function.revisions.iter_mut().zip(stages) {
            revision.stage = stage;
        }
    }
    function
}

/// `None` if nothing steers or guards the function's calls.
fn call_policy(config: &Config, function: &Function) -> Option<Box<CallPolicy>> {
    let main = function.main_revision(&function.table.current);
    let main_first = main.into_iter().chain(&function.revisions);
    let inputs: SmallVec<[&PlacementInput; 2]> =
        main_first.map(|revision| &revision.input).collect();
    let mut policy = routes::calls(config, &inputs);
    if let Some(cause) = unreadable::lock_cause(function) {
        policy.stop = Some(Stop::Locked(cause));
    }
    (policy != CallPolicy::default()).then(|| Box::new(policy))
}
