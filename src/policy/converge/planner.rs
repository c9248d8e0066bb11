//! What the parts of a plan go by.

use crate::config::{BackendName, Config};
use crate::model::{Evidence, Function, Revision};
use crate::policy::placement::place::UsageTable;

/// What the planner is told besides the inventory.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlanOptions<'a> {
    /// An admin runs `prune`.
    pub by_hand: bool,
    /// Overrides `keep_revisions`.
    pub keep: Option<usize>,
    /// Backends that have refused a copy for lack of room.
    pub full: &'a [BackendName],
    /// Takes the place of the snapshot's figures.
    pub usage: Option<&'a UsageTable>,
}

pub struct Planner<'a> {
    pub evidence: Evidence<'a>,
    pub config: &'a Config,
    pub function: &'a Function,
    pub options: PlanOptions<'a>,
}

impl Planner<'_> {
    pub fn answers(&self, backend: &str) -> bool {
        !self.evidence.is_silent(backend, &self.function.id.namespace)
    }

    pub fn noting_silence(&self, what: &str, backend: &str) -> String {
        match self.answers(backend) {
            true => what.to_owned(),
            false => format!("{what}, and it is not answering"),
        }
    }

    /// Whether this revision's stamp may cause deletions.
    pub fn has_authority(&self, revision: &Revision) -> bool {
        revision.newest.is_sealed() || revision.stamp().is_some() && self.options.by_hand
    }
}
