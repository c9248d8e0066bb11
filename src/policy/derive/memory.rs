//! All that [`derive`](super::derive) remembers of the previous snapshot.

use smallvec::SmallVec;

use crate::config::BackendName;
use crate::model::{Evidence, Generation, KnownMark, Revision, Slot, Snapshot};
use crate::openfaas::FunctionId;

/// What one federator knew of one function a moment ago, and no listing can tell it now.
///
/// The caller of `derive` makes it from the previous snapshot. A federator that has just started
/// remembers nothing, so every decision must also be safe without it.
///
/// | Remembered | So that |
/// |---|---|
/// | [The marks](Self::marks) | A removal or move holds after its mark drops out of a listing |
/// | [Which deploys had arrived](Self::had_arrived) | A new copy's restart undoes no move |
/// | [Which copies served](Self::was_serving) | A move has a bridge while marks cannot be read |
/// | [Which backends were unread](Self::was_unread) | A duty from before then is not trusted |
/// | [Which revisions had calls](Self::had_calls) | A pin waits until its revision is ready |
pub struct Memory<'a> {
    marks: &'a [KnownMark],
    /// Sorted by their slots.
    revisions: SmallVec<[RememberedRevision<'a>; 1]>,
    /// Only `was_unread` reads this. A list of the unread backends would make every derivation
    /// slower as backends are added, and only a move asks.
    evidence: Evidence<'a>,
}

struct RememberedRevision<'a> {
    slot: &'a str,
    /// The deploy that had been seen ready, and the fence that it was ready in.
    arrival: Option<(Generation, &'a [BackendName])>,
    /// The backends whose copies were on duty.
    serving: SmallVec<[&'a BackendName; 2]>,
    /// Whether the revision had a share of the calls that name no revision.
    had_calls: bool,
}

impl<'a> Memory<'a> {
    pub fn of(previous: &'a Snapshot, id: &FunctionId) -> Self {
        let evidence = Evidence::of(previous);
        let Some(function) = previous.entry(id) else {
            return Self { marks: &[], revisions: SmallVec::new(), evidence };
        };
        let remember = |(position, revision): (usize, &'a Revision)| RememberedRevision {
            slot: &revision.newest.name,
            arrival: revision.has_arrived.then(|| deploy_and_fence(revision)),
            serving: revision.targets().map(|target| target.instance.backend()).collect(),
            had_calls: function.table.current.iter().any(|(taker, _)| *taker == position),
        };
        let mut revisions: SmallVec<[RememberedRevision<'a>; 1]> =
            function.revisions.iter().enumerate().map(remember).collect();
        revisions.sort_by_key(|revision| revision.slot);
        Self { marks: &function.marks, revisions, evidence }
    }

    /// The marks that were known, whether or not a backend held them.
    pub fn marks(&self) -> &'a [KnownMark] {
        self.marks
    }

    /// Whether this same deploy had been seen ready inside this same fence.
    pub fn had_arrived(&self, revision: &Slot) -> bool {
        let earlier = self.revision_in(&revision.newest.name);
        earlier.is_some_and(|earlier| earlier.arrival == Some(deploy_and_fence(revision)))
    }

    /// Whether the copy in this slot on this backend was on duty.
    pub fn was_serving(&self, slot: &str, backend: &BackendName) -> bool {
        self.revision_in(slot).is_some_and(|earlier| earlier.serving.contains(&backend))
    }

    /// Whether the backend's functions in this namespace had never been read.
    pub fn was_unread(&self, backend: &str, namespace: &str) -> bool {
        self.evidence.functions(backend, namespace).is_unread()
    }

    /// Whether the revision in this slot had a share of the calls that name no revision.
    pub fn had_calls(&self, slot: &str) -> bool {
        self.revision_in(slot).is_some_and(|earlier| earlier.had_calls)
    }

    fn revision_in(&self, slot: &str) -> Option<&RememberedRevision<'a>> {
        let position = self.revisions.binary_search_by_key(&slot, |revision| revision.slot).ok()?;
        self.revisions.get(position)
    }
}

fn deploy_and_fence(revision: &Slot) -> (Generation, &[BackendName]) {
    (revision.generation(), &revision.fence.backends)
}
