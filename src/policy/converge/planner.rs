//! What the parts of a plan go by.

use crate::config::{BackendName, Config};
use crate::model::{Evidence, Function, Revision};
use crate::policy::marks::Ledger;
use crate::policy::placement::place::UsageTable;

/// What the planner is told besides the inventory.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlanOptions<'a> {
    /// Whether an admin is running `prune`, which deletes more than background repairs may.
    pub by_hand: bool,
    /// Overrides `keep_revisions`.
    pub keep: Option<usize>,
    /// Backends that have refused a copy for lack of room.
    pub full: &'a [BackendName],
    /// Takes the place of the snapshot's figures.
    pub usage: Option<&'a UsageTable>,
    /// Removals from before this time are no longer remembered. See [`Horizons`](super::Horizons).
    pub horizon_millis: u64,
}

/// The inputs of one function's plan. [`super::plan()`] makes it, and the files beside this one
/// each add their steps as methods.
pub struct Planner<'a> {
    pub evidence: Evidence<'a>,
    pub config: &'a Config,
    pub function: &'a Function,
    pub ledger: Ledger<'a>,
    pub options: PlanOptions<'a>,
}

impl Planner<'_> {
    /// Whether the backend's functions in this function's namespace are known as they are now.
    pub fn answers(&self, backend: &str) -> bool {
        !self.evidence.is_silent(backend, &self.function.id.namespace)
    }

    /// The text `what`, with a note added if the backend is silent.
    pub fn noting_silence(&self, what: &str, backend: &str) -> String {
        if self.answers(backend) {
            what.to_owned()
        } else {
            format!("{what}, and it is not answering")
        }
    }

    /// Whether this revision's stamp may cause deletions. A sealed stamp always may, and a plain
    /// stamp only when an admin prunes by hand.
    pub fn has_authority(&self, revision: &Revision) -> bool {
        revision.newest.is_sealed() || (revision.stamp().is_some() && self.options.by_hand)
    }
}
