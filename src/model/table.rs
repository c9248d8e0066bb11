//! Which of a function's revisions each URL reaches. `policy::revisions` builds the table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

use smallvec::SmallVec;

use super::Trial;

/// The splits of one function's calls. Revisions are given by their positions in the function.
#[derive(Debug, Default)]
pub struct RevisionTable {
    /// Where the calls that name no revision go. Empty if no revision may take them.
    pub current: TrafficSplit,
    /// By revision, tag, range or alias. Empty while revisions are off.
    pub named: BTreeMap<Box<str>, TrafficSplit>,
    /// The aliases and ranges that lead nowhere, since each of their revisions is out or on trial.
    pub lapsed: BTreeSet<Box<str>>,
    /// `TAG+first`, by `TAG`, for each tag that has that revision and others too.
    pub first_names: BTreeMap<Box<str>, Box<str>>,
    /// The revision that would be current if the current one were withdrawn.
    pub heir: Option<usize>,
    pub trial: Option<Box<Trial>>,
}

/// The revisions that share the calls of one URL. It lends its `weights`, so it iterates over them.
#[derive(Clone, Debug, Default)]
pub struct TrafficSplit {
    /// Each sharer's position, and its weight.
    pub weights: SmallVec<[(usize, u64); 1]>,
    /// Earlier revisions, the best first, for a call that none of the sharers can take. Each serves
    /// on a backend where no sharer does, so this is usually empty.
    pub stand_ins: Box<[usize]>,
    /// The sharer that is a canary on trial, which queued calls pass over. `None` if the routing
    /// file names that revision.
    pub on_trial: Option<usize>,
}

impl TrafficSplit {
    pub fn only(position: usize) -> Self {
        [(position, 1)].into_iter().collect()
    }

    /// The positions of the revisions that have a weight.
    pub fn sharers(&self) -> impl Iterator<Item = usize> + Clone {
        self.weights.iter().map(|(position, _)| *position)
    }

    /// The percentage that the revision at `position` takes.
    pub fn percent_of(&self, position: usize) -> f64 {
        let total: u64 = self.iter().map(|(_, weight)| weight).sum();
        let parts = self.iter().filter(|(sharer, _)| *sharer == position);
        let taken: u64 = parts.map(|(_, weight)| weight).sum();
        100.0 * taken as f64 / total.max(1) as f64
    }
}

impl Deref for TrafficSplit {
    type Target = [(usize, u64)];

    fn deref(&self) -> &Self::Target {
        &self.weights
    }
}

impl FromIterator<(usize, u64)> for TrafficSplit {
    fn from_iter<I: IntoIterator<Item = (usize, u64)>>(weights: I) -> Self {
        Self { weights: weights.into_iter().collect(), ..Self::default() }
    }
}
