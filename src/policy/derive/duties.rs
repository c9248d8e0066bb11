//! Which of a revision's copies take its calls, above all during a move.
//!
//! A *move* is a change of the fence that leaves a copy outside it. That copy, a *leaver*, bridges
//! the move: it serves until a copy inside the fence has been seen ready, and never after that.
//!
//! The copies go on duty in the order of this table. Any other copy is idle, as is every conflict
//! and every copy whose stamp is unreadable. For each call, `routing::rank` then tries the copies
//! on duty, the ready ones before those that are starting.
//!
//! | The copy is of | Its backend is | Duty | While |
//! |---|---|---|---|
//! | The last deploy | Inside the fence | Primary | It is not given up |
//! | The last deploy | Inside the fence | Standby | It is given up, and about to be pruned |
//! | The last deploy | Outside | Standby | It bridges |
//! | An earlier deploy | Inside | Standby | No copy in the first three rows is ready or asleep |
//! | An earlier deploy | Outside | Standby | It bridges, and no copy of the last deploy is ready |
//!
//! So a sleeping copy of the new deploy is preferred to a running copy of the old one. During a
//! move, though, the old copy serves until the new one has been seen ready.
//!
//! A leaver *bridges* while no mark says that its move is complete, and it is certain that no such
//! mark has been missed: see [`Duties::may_bridge`]. In doubt, the fence holds.
//!
//! # Example
//!
//! A function runs on east, and its route is changed to `backends: [west]`.
//!
//! | What happens | East | West | Calls go to | Why |
//! |---|---|---|---|---|
//! | The route changes | Standby | No copy | East | No mark says that the move is complete |
//! | A repair copies it to west | Standby | Primary | East | West is starting, and east is ready |
//! | West is listed as ready | Idle | Primary | West | The deploy has *arrived*: a mark is made |
//! | West restarts | Idle | Primary | West | The mark stays, so calls never go back |
//!
//! Suppose that a second federator starts while west is not ready, and cannot list west's secrets.
//! It cannot tell whether west is starting for the first time or restarting, so it leaves east idle.
//!
//! The mark is stored at once. Until a backend has it, only the federator that made it knows.

use std::cmp::Reverse;

use crate::config::{BackendName, Copies};
use crate::model::{
    Duty, Evidence, Fact, Function, InstanceState, InstanceStatus, Mark, Post, Posts, Readiness,
    Slot,
};
use crate::policy::derive::Memory;
use crate::policy::keepers::Keepers;
use crate::policy::marks::{self, MarksBySlot};

/// Decides the [`Roster`] of each revision of one function.
pub struct Duties<'a, 'm> {
    evidence: Evidence<'a>,
    memory: &'a Memory<'m>,
    /// Whether a completed move would show among the function's marks.
    trusts_marks: bool,
}

/// All that is decided about the copies of one revision.
pub struct Roster {
    /// The copies that take calls, the preferred one first. The others are idle.
    pub on_duty: Posts,
    /// See [`Revision::has_arrived`](crate::model::Revision::has_arrived).
    pub has_arrived: bool,
    /// The marks of a move that has just completed. No backend holds them yet.
    pub completed_move: Vec<Mark>,
}

/// Whether a roster may change when a backend falls silent, or answers again.
pub fn depends_on_silence(function: &Function) -> bool {
    function.revisions.iter().any(|revision| {
        // A move asks which backends are silent, in `completed_move` and `may_bridge`.
        let may_be_moving =
            revision.instances.iter().any(|state| state.status != InstanceStatus::Current);
        // So does `has_vanished`, which matters only if another revision can take the calls.
        let may_have_vanished = function.revisions.len() > 1
            && revision.stamped_backends().iter().any(|backend| revision.on(backend).is_none());
        may_be_moving || may_have_vanished
    })
}

impl<'a, 'm> Duties<'a, 'm> {
    pub fn new(
        evidence: Evidence<'a>,
        memory: &'a Memory<'m>,
        slots: &[Slot],
        keepers: &Keepers<'_>,
    ) -> Self {
        let has_leavers = slots.iter().any(|slot| leavers(slot).next().is_some());
        let trusts_marks = has_leavers && keepers.show_every_mark();
        Self { evidence, memory, trusts_marks }
    }

    pub fn roster(&self, revision: &Slot, marks: &MarksBySlot<'_>) -> Roster {
        let marks: Vec<&Mark> =
            marks.about(&revision.newest.name).map(|known| &known.mark).collect();
        let has_arrived = self.has_arrived(revision);
        let completed_move =
            if has_arrived { self.completed_move(revision, &marks) } else { Vec::new() };
        let bridges = |state: &InstanceState| {
            let is_move_complete = has_left(state, marks.iter().copied().chain(&completed_move));
            !is_move_complete && self.may_bridge(revision, state)
        };
        let on_duty = self.on_duty(revision, bridges);
        Roster { on_duty, has_arrived, completed_move }
    }

    /// The table at the top of this file.
    fn on_duty(&self, revision: &Slot, bridges: impl Fn(&InstanceState) -> bool) -> Posts {
        let copy = |post: &Post| &revision.instances[post.index];

        let has_vanished = self.has_vanished(revision);
        let posts = |status: InstanceStatus, duty: Duty| {
            let copies = revision.instances.iter().enumerate();
            copies
                .filter(move |(_, state)| state.status == status && !state.instance.is_unreadable())
                .map(move |(index, state)| Post {
                    index,
                    duty,
                    can_serve: self.is_alive(state) && !has_vanished,
                })
        };

        // The first row, in the fence's order of preference.
        let mut on_duty: Posts = posts(InstanceStatus::Current, Duty::Primary).collect();
        on_duty.sort_by_key(|post| position_in_fence(revision, copy(post)));

        // The second row.
        for post in
            on_duty.iter_mut().filter(|post| is_given_up(revision, &revision.instances[post.index]))
        {
            post.duty = Duty::Standby;
        }

        // The third row.
        let outside = posts(InstanceStatus::Outside, Duty::Standby);
        on_duty.extend(outside.filter(|post| bridges(copy(post))));

        // The last two rows together, the later deploy first.
        let any_ready = on_duty.iter().any(|post| copy(post).readiness == Readiness::Ready);
        let any_alive = on_duty.iter().any(|post| self.is_alive(copy(post)));
        let is_needed = |state: &InstanceState| {
            let is_inside = position_in_fence(revision, state).is_some();
            if is_inside { !any_alive } else { !any_ready && bridges(state) }
        };
        let old = posts(InstanceStatus::Old, Duty::Standby);
        let mut old: Vec<Post> = old.filter(|post| is_needed(copy(post))).collect();
        old.sort_by_key(|post| Reverse(copy(post).instance.generation()));
        on_duty.extend(old);
        on_duty
    }

    /// Whether a primary is ready, or was ready earlier. Only a copy that has been seen ready
    /// replaces a leaver, and it also replaces a leaver that turns up later.
    fn has_arrived(&self, revision: &Slot) -> bool {
        let is_seen_ready =
            |state: &InstanceState| state.readiness == Readiness::Ready && !self.is_away(state);
        self.memory.had_arrived(revision) || primaries(revision).any(is_seen_ready)
    }

    /// The marks of the move to add, now that the revision has arrived. Empty if every leaver has
    /// one already.
    fn completed_move(&self, revision: &Slot, marks: &[&Mark]) -> Vec<Mark> {
        if leavers(revision).all(|leaver| has_left(leaver, marks.iter().copied())) {
            return Vec::new();
        }
        let id = &revision.input.id;
        let moved = Fact::Moved { function: id.clone(), slot: Some(revision.newest.name.clone()) };
        let left = leavers(revision).map(|leaver| leaver.instance.backend());
        // A silent backend outside the fence may hold a further leaver.
        let unseen = revision.stamped_backends().iter().filter(|backend| {
            !revision.fence.backends.contains(backend)
                && self.evidence.is_silent(backend, &id.namespace)
        });
        Mark::new(moved, revision.generation())
            .limited_to(left.chain(unseen))
            .into_iter()
            .filter(|mark| !marks.contains(&mark))
            .collect()
    }

    /// Whether it is certain that calls have not yet left a leaver that no known mark covers.
    /// The first row that fits decides.
    ///
    /// | Case | Bridges | Why |
    /// |---|---|---|
    /// | The last deploy could not see this old copy | No | Its writer could not mark the move |
    /// | The stamp is sealed, and all marks are read | Yes | A completed move would have a mark |
    /// | The copy was on duty a moment ago | Yes | This federator has seen the move unfinished |
    /// | The whole fence answers, and has no primary | Yes | Calls had nowhere to go |
    /// | Anything else | No | In doubt, the fence holds |
    fn may_bridge(&self, revision: &Slot, leaver: &InstanceState) -> bool {
        let backend = leaver.instance.backend();
        let was_unseen = leaver.status == InstanceStatus::Old
            && revision.stamp().is_some_and(|stamp| stamp.unseen.contains(backend));
        if was_unseen {
            return false;
        }
        let would_be_marked = self.trusts_marks && revision.newest.is_sealed();
        would_be_marked
            || self.was_serving(revision, backend)
            || self.surely_has_no_primary(revision)
    }

    /// Whether the copy on this backend was on duty in the previous snapshot. That counts only if
    /// every primary's backend had been read by then.
    fn was_serving(&self, revision: &Slot, backend: &BackendName) -> bool {
        let namespace = &revision.input.id.namespace;
        let was_unread =
            |primary: &InstanceState| self.memory.was_unread(primary.instance.backend(), namespace);
        self.memory.was_serving(&revision.newest.name, backend)
            && !primaries(revision).any(was_unread)
    }

    /// Whether it is certain that no backend in the fence has the last deploy.
    fn surely_has_no_primary(&self, revision: &Slot) -> bool {
        let namespace = &revision.input.id.namespace;
        let answers = |backend: &BackendName| !self.evidence.is_silent(backend, namespace);
        primaries(revision).next().is_none() && revision.fence.backends.iter().all(answers)
    }

    /// Whether the copy is ready or asleep. No replicas mean asleep, but on faasd they mean dead.
    fn is_alive(&self, state: &InstanceState) -> bool {
        let backends = &self.evidence.snapshot.backends;
        match state.readiness {
            Readiness::Ready => true,
            Readiness::Cold => {
                !backends.capabilities(state.instance.backend()).no_replicas_means_dead
            }
            Readiness::Starting => false,
        }
    }

    /// Whether the revision was probably removed: all its copies are on backends that are away,
    /// and it is gone from a backend that should have it and does answer.
    fn has_vanished(&self, revision: &Slot) -> bool {
        let namespace = &revision.input.id.namespace;
        let is_gone_from = |backend: &BackendName| {
            revision.on(backend).is_none()
                && self.evidence.config().backend(backend).is_some()
                && !self.evidence.is_silent(backend, namespace)
        };
        revision.stamped_backends().iter().any(is_gone_from)
            && revision.instances.iter().all(|state| self.is_away(state))
    }

    /// Whether the copy is known only from an earlier listing of its backend.
    fn is_away(&self, state: &InstanceState) -> bool {
        let location = &state.instance.location;
        self.evidence.is_away(&location.backend, &location.namespace)
    }
}

/// The copies of the last deploy that are inside the fence.
fn primaries(revision: &Slot) -> impl Iterator<Item = &InstanceState> {
    revision.instances.iter().filter(|state| state.status == InstanceStatus::Current)
}

/// Whether a later stamp of the same deploy has left this copy out, and names enough others. Calls
/// then leave it, so that its backend's count shows whether anything else still calls it.
fn is_given_up(revision: &Slot, state: &InstanceState) -> bool {
    let Copies::Count(enough) = revision.fence.copies else { return false };
    let named = revision.stamped_backends();
    let named_inside = named.iter().filter(|backend| revision.fence.backends.contains(backend));
    state.instance.rank() < revision.newest.rank()
        && !named.contains(state.instance.backend())
        && named_inside.count() >= enough
}

/// The copies outside the fence, less the conflicts.
fn leavers(revision: &Slot) -> impl Iterator<Item = &InstanceState> {
    revision.instances.iter().filter(|state| marks::is_leaver(revision, state))
}

/// Whether one of the marks says that this copy's move is complete.
fn has_left<'a>(state: &InstanceState, mut marks: impl Iterator<Item = &'a Mark>) -> bool {
    marks.any(|mark| marks::is_move_of(mark, &state.instance))
}

fn position_in_fence(revision: &Slot, state: &InstanceState) -> Option<usize> {
    revision.fence.backends.iter().position(|backend| backend == state.instance.backend())
}
