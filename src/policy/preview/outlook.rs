//! What a function comes to under one routing file, once the reconciler has done its work.
//!
//! One repair can lead to another. A move may let a revision expire, or put a limited user's
//! revision in conflict. So the repairs are made on a copy of the observations, round by round.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::config::BackendName;
use crate::model::{Evidence, Function, Instance, Observations, Revision, Stamp, StampState};
use crate::openfaas::Deployment;
use crate::policy::converge::{self, Action, Drift, PlanOptions, Repair};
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
    /// Why repairs will fail.
    pub failures: BTreeSet<String>,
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
            let options = PlanOptions { usage: Some(usage), ..PlanOptions::default() };
            let drift = converge::plan(evidence, &function, options);
            let mut has_changed = outlook.expire(&drift, &mut observations);
            for revision in &function.revisions {
                for copy in outlook.new_copies(evidence, &function, revision, &drift, usage) {
                    observations.put(copy);
                    has_changed = true;
                }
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

    /// Returns whether any revision has expired.
    fn expire(&mut self, all_drift: &[Drift], observations: &mut Observations) -> bool {
        let count = self.expired.len();
        for drift in all_drift {
            if let Some(Repair { action: Action::Expire { slot, .. }, .. }) = &drift.repair {
                observations.remove(|copy| copy.name == *slot);
                self.expired.insert(slot.clone(), drift.clone());
            }
        }
        self.expired.len() > count
    }

    /// The copies that the repairs in `drift` write for one revision. It takes no account of the
    /// repairs having to wait for a backend.
    fn new_copies(
        &mut self,
        evidence: Evidence<'_>,
        function: &Function,
        revision: &Revision,
        drift: &[Drift],
        usage: &mut UsageTable,
    ) -> Vec<Instance> {
        let (slot, source) = (&revision.newest.name, &revision.newest);
        if self.expired.contains_key(slot) {
            return Vec::new();
        }
        // The revisions before this one may have taken the room that its repair was planned with.
        let options = PlanOptions { usage: Some(usage), ..PlanOptions::default() };
        let wanted = converge::wanted(evidence, revision, options).wanted;
        let mut copies = Vec::new();
        for Repair { action, backend } in drift.iter().filter_map(|drift| drift.repair.as_ref()) {
            let (Action::Create(write) | Action::Update(write) | Action::Restamp(write)) = action
            else {
                continue;
            };
            if write.slot != *slot || !wanted.contains(backend) {
                continue;
            }
            match converge::rewrite(evidence.config(), function, source, backend, write) {
                Ok(written) => copies.extend(copy_on(backend, source, written)),
                Err(error) => {
                    self.failures.insert(error.to_string());
                    continue;
                }
            }
            if let (Action::Create(_), Some(usage)) = (action, usage.get_mut(backend)) {
                usage.add(revision.input.memory);
            }
        }
        self.wanted.insert(slot.clone(), wanted);
        copies
    }

    /// Returns whether any copy has gone.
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

/// The copy that a backend would list, once it has been sent this stamp and request.
pub fn copy_on(
    backend: &BackendName,
    source: &Instance,
    (stamp, request): (Stamp, Deployment),
) -> Option<Instance> {
    let stamp = Stamp { request: serde_json::value::to_raw_value(&request).ok(), ..stamp };
    let mut copy = source.on_backend(backend);
    copy.stamp_state = StampState::Sealed { stamp: stamp.into(), key: source.key()? };
    Some(copy)
}
