//! What a function comes to under one routing file, once the reconciler has done its work.
//!
//! One repair can lead to another. A move may let a revision expire, or put a limited user's
//! revision in conflict. So the repairs are made on a copy of the observations, round by round.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::config::BackendName;
use crate::model::{
    Evidence, Function, Instance, InstanceStatus, Observations, Revision, Stamp, StampState,
};
use crate::policy::converge::{self, Action, Drift, PlanOptions};
use crate::policy::derive::{Memory, derive};
use crate::policy::placement::place::UsageTable;

/// More than any chain of repairs needs.
const MAX_ROUNDS: usize = 8;

/// One function's future under one routing file. The maps go by the revisions' slots.
#[derive(Default)]
pub struct Outlook {
    /// The function at rest.
    pub function: Option<Function>,
    pub wanted: BTreeMap<Arc<str>, Vec<BackendName>>,
    pub expired: BTreeMap<Arc<str>, Drift>,
    /// The slot and the backend of each copy that `sync.prune` removes.
    pub pruned: BTreeSet<(Arc<str>, BackendName)>,
}

impl Outlook {
    /// The copies that are made count in `usage`, and so leave less room for the next function.
    pub fn of(
        evidence: Evidence<'_>,
        mut observations: Observations,
        memory: &Memory<'_>,
        usage: &mut UsageTable,
    ) -> Self {
        let mut outlook = Self::default();
        for _ in 0..MAX_ROUNDS {
            let Some(function) = derive(evidence, observations.clone(), memory) else { break };
            observations.decided = function.marks.iter().map(|known| known.mark.clone()).collect();
            let mut has_changed = outlook.expire(evidence, &function, &mut observations);
            for revision in &function.revisions {
                has_changed |= outlook.make_copies(evidence, revision, &mut observations, usage);
            }
            // Make before break: pruning waits for the new copies.
            if !has_changed && evidence.config().sync.prune {
                has_changed = outlook.prune(&function, &mut observations);
            }
            outlook.function = Some(function);
            if !has_changed {
                break;
            }
        }
        outlook
    }

    pub fn revision_in(&self, slot: &str) -> Option<&Revision> {
        self.function.as_ref()?.revision_in(slot)
    }

    pub fn wanted_for(&self, slot: &str) -> &[BackendName] {
        self.wanted.get(slot).map_or(&[], Vec::as_slice)
    }

    /// Each step returns whether it has changed the observations.
    fn expire(
        &mut self,
        evidence: Evidence<'_>,
        function: &Function,
        observations: &mut Observations,
    ) -> bool {
        let count = self.expired.len();
        for drift in converge::plan(evidence, function, PlanOptions::default()) {
            if let Some(Action::Expire { slot, .. }) = drift.repair.as_ref().map(|one| &one.action)
            {
                observations.remove(|copy| copy.name == *slot);
                self.expired.insert(slot.clone(), drift.clone());
            }
        }
        self.expired.len() > count
    }

    fn make_copies(
        &mut self,
        evidence: Evidence<'_>,
        revision: &Revision,
        observations: &mut Observations,
        usage: &mut UsageTable,
    ) -> bool {
        let slot = &revision.newest.name;
        if self.expired.contains_key(slot) {
            return false;
        }
        let options = PlanOptions { usage: Some(usage), ..PlanOptions::default() };
        let wanted = converge::wanted(evidence, revision, options).wanted;
        let mut has_changed = false;
        for backend in &wanted {
            let status = revision.on(backend).map(|copy| copy.status);
            let lacks_deploy = matches!(status, None | Some(InstanceStatus::Old));
            let Some(copy) = copy_on(&revision.newest, backend).filter(|_| lacks_deploy) else {
                continue;
            };
            if let (None, Some(usage)) = (status, usage.get_mut(backend)) {
                usage.add(revision.input.memory);
            }
            observations.put(copy);
            has_changed = true;
        }
        self.wanted.insert(slot.clone(), wanted);
        has_changed
    }

    fn prune(&mut self, function: &Function, observations: &mut Observations) -> bool {
        let count = self.pruned.len();
        for revision in function.revisions.iter().filter(|revision| revision.newest.is_sealed()) {
            let wanted = self.wanted_for(&revision.newest.name).to_vec();
            let is_unwanted = |copy: &&Arc<Instance>| !wanted.contains(copy.backend());
            for copy in revision.own_instances().filter(|_| !wanted.is_empty()).filter(is_unwanted)
            {
                observations
                    .remove(|other| other.name == copy.name && other.location == copy.location);
                self.pruned.insert((copy.name.clone(), copy.backend().clone()));
            }
        }
        self.pruned.len() > count
    }
}

/// The copy that a repair would make of `source`. `None` unless the source's stamp is sealed.
fn copy_on(source: &Instance, backend: &BackendName) -> Option<Instance> {
    let StampState::Sealed { stamp, key } = &source.stamp_state else { return None };
    let mut stamp = Stamp::clone(stamp);
    if !stamp.backends.contains(backend) {
        stamp.backends.push(backend.clone());
    }
    let mut copy = source.on_renamed(backend);
    copy.stamp_state = StampState::Sealed { stamp: stamp.into(), key: *key };
    Some(copy)
}
