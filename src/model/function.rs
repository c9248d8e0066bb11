//! A public function, as the policy derives it from what the backends show.

use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    CallPolicy, Instance, Mark, Revision, RevisionTable, Role, Slot, StampState, Stop, StoredMark,
    TrafficSplit, tag,
};
use crate::config::{BackendName, CallRule};
use crate::openfaas::FunctionId;

/// What a client deploys and calls: its revisions, their copies, and which of those take calls.
///
/// `policy::derive` makes it. Once in a snapshot it never changes, and is only replaced. A call
/// finds a revision in `table`, and then a copy among that revision's [`Revision::targets`].
///
/// It outlives a removal for as long as it has marks or intruders: see [`Holdings::exists`].
#[derive(Debug)]
pub struct Function {
    /// The function lends these fields, so `function.revisions` works.
    pub holdings: Holdings,
    pub table: RevisionTable,
    /// `None` if nothing steers or guards its calls, so that they pay nothing for it.
    pub calls: Option<Box<CallPolicy>>,
}

/// All that the backends hold of one function. Its table and its call policy are decided from this.
#[derive(Debug)]
pub struct Holdings {
    pub id: FunctionId,
    /// The last deployed comes first. Exactly one while revisions are off; none once removed.
    pub revisions: Revisions,
    /// Copies that a tombstone covers. They are hidden, and wait to be deleted.
    pub removed: Vec<Arc<Instance>>,
    /// Copies that would outrank one which their owner has no right to. They take no calls.
    pub intruders: Vec<Arc<Instance>>,
    /// Its removals, completed moves and releases.
    pub marks: Vec<KnownMark>,
}

/// A mark that some backend holds, or that this federator remembers because it still matters.
#[derive(Clone, Debug)]
pub struct KnownMark {
    pub mark: Mark,
    /// Where it is held now. Empty if it is only remembered, or has just been decided on.
    pub stored: Vec<StoredMark>,
    /// Whether any backend has been seen to hold it.
    pub was_stored: bool,
}

/// A function's revisions. The usual number is inline: among many functions, each pointer that a
/// call follows is a cache miss.
pub type Revisions = SmallVec<[Revision; 1]>;

impl KnownMark {
    /// A mark that this federator has just decided on, and that no backend holds yet.
    pub fn decided(mark: Mark) -> Self {
        Self { mark, stored: Vec::new(), was_stored: false }
    }

    /// Whether a backend holds it. An inner federator does only if all its clusters that answer do.
    pub fn is_held_by(&self, backend: &BackendName) -> bool {
        self.stored.iter().any(|stored| stored.location.backend == *backend && !stored.is_partial)
    }
}

impl Function {
    pub fn is_private(&self) -> bool {
        self.calls.as_ref().is_some_and(|calls| calls.is_private)
    }

    /// Whether it takes no calls, because its last deploy may be one whose stamp is unreadable.
    pub fn is_locked(&self) -> bool {
        self.calls.as_ref().is_some_and(|calls| matches!(calls.stop, Some(Stop::Locked(_))))
    }

    /// The name that means this revision and no other, for a user to read and to type.
    pub fn exact_name<'a>(&'a self, revision: &'a Revision) -> &'a str {
        self.table.first_names.get(revision.name()).map_or(revision.name(), AsRef::as_ref)
    }

    /// What a call rule means by a name. As with a pin, its tag leads to no canary on trial.
    pub fn name_in_rule<'a>(&'a self, name: &'a str) -> &'a str {
        let leads_to_trial =
            self.table.named.get(name).is_some_and(|split| split.on_trial.is_some());
        let pinned = leads_to_trial.then(|| self.pinned_position(name)).flatten();
        pinned.map_or(name, |position| self.exact_name(&self.revisions[position]))
    }

    pub fn call_rules(&self) -> impl Iterator<Item = &CallRule> {
        self.calls.iter().flat_map(|calls| calls.rules())
    }
}

impl Deref for Function {
    type Target = Holdings;

    fn deref(&self) -> &Holdings {
        &self.holdings
    }
}

impl Holdings {
    /// Whether it has a revision. Otherwise only marks, removed copies or intruders are left.
    pub fn exists(&self) -> bool {
        !self.revisions.is_empty()
    }

    /// Whether a federator has deployed any of it.
    pub fn is_managed(&self) -> bool {
        self.all_instances().any(|copy| !matches!(copy.stamp_state, StampState::Unstamped))
    }

    pub fn has_revisions(&self) -> bool {
        self.revisions.first().is_some_and(|revision| revision.tag.is_some())
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> + Clone {
        self.revisions.iter().map(|revision| &revision.slot)
    }

    pub fn revision_in(&self, slot: &str) -> Option<&Revision> {
        self.revisions.iter().find(|revision| *revision.newest.name == *slot)
    }

    /// The revisions that a name may mean, with their positions: all of a `TAG`, or the one that is
    /// `TAG+SUFFIX` or `TAG+first`.
    pub fn revisions_named(&self, name: &str) -> impl Iterator<Item = (usize, &Revision)> {
        let is_meant = move |own: &str| match name.strip_suffix(tag::FIRST) {
            Some(bare_tag) => own == bare_tag,
            None => own == name || tag::without_suffix(own) == name,
        };
        let all = self.revisions.iter().enumerate();
        all.filter(move |(_, revision)| revision.tag.as_deref().is_some_and(is_meant))
    }

    /// The position of the revision that a command means. As in a URL, a tag means its last
    /// revision that is not withdrawn or replaced, if there is one.
    pub fn position_of(&self, name: &str) -> Option<usize> {
        let flaws = |revision: &Revision| (!revision.is_trusted, revision.role.is_out());
        let best = self.revisions_named(name).min_by_key(|(_, revision)| flaws(revision));
        best.map(|(position, _)| position)
    }

    /// The position of the revision that the routing file means. A tag there passes over a canary
    /// on trial too, since the calls that the file steers are not judged.
    pub fn pinned_position(&self, name: &str) -> Option<usize> {
        let flaws = |revision: &Revision| {
            (!revision.is_trusted, revision.role.is_out(), revision.role.is_on_trial())
        };
        let best = self.revisions_named(name).min_by_key(|(_, revision)| flaws(revision));
        best.map(|(position, _)| position)
    }

    /// The revision that has this role. For `Current` and `Previous` there is at most one.
    pub fn with_role(&self, role: Role) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.role == role)
    }

    /// The revision of the function's last deploy, release or rollback. A rollback changes two
    /// revisions at once, and then this is the withdrawn one.
    pub fn last_changed(&self) -> Option<&Revision> {
        self.revisions.iter().max_by_key(|revision| {
            (revision.is_trusted, revision.career.last_change, revision.role.is_out())
        })
    }

    /// The revision that takes the largest part of a split.
    pub fn main_revision(&self, split: &TrafficSplit) -> Option<&Revision> {
        let (position, _) = split.iter().rev().max_by_key(|(_, weight)| *weight)?;
        self.revisions.get(*position)
    }

    /// Its own copies, in every revision.
    pub fn instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        self.slots().flat_map(Slot::own_instances)
    }

    /// Whatever a backend holds under one of its names: its own copy, a removed one or a namesake.
    pub fn instance_on(&self, backend: &str, slot: &str) -> Option<&Arc<Instance>> {
        let is_there =
            |instance: &&Arc<Instance>| **instance.backend() == *backend && *instance.name == *slot;
        let state = self.revision_in(slot).and_then(|revision| revision.on(backend));
        state
            .map(|state| &state.instance)
            .or_else(|| self.removed.iter().chain(&self.intruders).find(is_there))
    }

    /// Everything that the backends hold under its names. An intruder may come twice.
    pub fn all_instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        let states = self.revisions.iter().flat_map(|revision| &revision.instances);
        states.map(|state| &state.instance).chain(&self.removed).chain(&self.intruders)
    }

    pub fn tombstones(&self) -> impl Iterator<Item = &Mark> {
        self.marks.iter().map(|known| &known.mark).filter(|mark| mark.is_tombstone())
    }
}
