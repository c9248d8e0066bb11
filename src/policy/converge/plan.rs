//! Lists how a function differs from what is wanted, with the repair for each part.

use super::planner::Planner;
use super::{Drift, DriftKind, PlanOptions};
use crate::config::{BackendName, NamespaceRule, Release};
use crate::model::{Conflict, Evidence, Function};
use crate::policy::keepers::Keepers;
use crate::policy::marks::Ledger;
use crate::policy::placement::namespace;
use crate::policy::routing::resolve;
use crate::policy::{derive, unreadable};

/// Every way in which a function differs from what is wanted.
///
/// The order of the steps matters. A step that takes `&mut drift` reads or changes the repairs
/// that the steps before it have planned.
pub fn plan(evidence: Evidence<'_>, function: &Function, options: PlanOptions<'_>) -> Vec<Drift> {
    // Without its team's routes, nobody can say what is wanted of the function.
    if evidence.config().unknown_team_in(&function.id.namespace).is_some() {
        return Vec::new();
    }
    let ledger = Ledger::of(function);
    let planner = Planner { evidence, config: evidence.config(), function, ledger, options };
    let mut drift: Vec<Drift> =
        function.revisions.iter().flat_map(|revision| planner.copies(revision)).collect();
    planner.removed(&mut drift);
    drift.extend(planner.intruders());
    planner.reseals(&mut drift);
    planner.spare_the_edited(&mut drift);
    drift.extend(planner.marks());
    drift.extend(planner.expired());
    drift.extend(planner.namespace());
    drift.extend(planner.pins());
    drift.extend(planner.rules());
    if planner.is_frozen() {
        for difference in &mut drift {
            difference.repair = None;
        }
    }
    planner.await_marks(&mut drift);
    drift
}

impl Planner<'_> {
    /// Blocks the repairs that depend on marks, while some marks cannot be read. A mark that has
    /// not been seen may say that the function was removed.
    fn await_marks(&self, drift: &mut [Drift]) {
        let depends = |drift: &Drift| {
            drift.repair.as_ref().is_some_and(|repair| repair.kind().depends_on_marks())
        };
        if !drift.iter().any(depends) || !Keepers::of(self.evidence, self.function).is_any_awaited()
        {
            return;
        }
        for drift in drift.iter_mut().filter(|drift| depends(drift) && !drift.is_blocked) {
            drift.is_blocked = true;
            drift.detail +=
                "; its repair waits until the secrets of all its backends can be listed";
        }
    }

    /// The intruders in a slot that no revision has. [`Self::copies`] reports the other intruders.
    fn intruders(&self) -> impl Iterator<Item = Drift> {
        let all = self.function.intruders.iter();
        all.filter(|copy| self.function.revision_in(&copy.name).is_none()).map(|instance| Drift {
            revision: instance.stamp().and_then(|stamp| stamp.revision.clone()),
            ..Drift::conflict(None, instance.backend(), Conflict::Intruder)
        })
    }

    /// Whether all repairs must stop. A stamp that cannot be trusted may hide a later deploy.
    fn is_frozen(&self) -> bool {
        let mut copies = self.function.revisions.iter().flat_map(|revision| &revision.instances);
        unreadable::stops_repairs(self.function)
            || copies.any(|state| derive::is_stamp_misplaced(self.config, &state.instance))
    }

    /// Reports a function that the routing file would now put in another namespace.
    fn namespace(&self) -> Option<Drift> {
        let now = match namespace::displacement(self.config, self.function)? {
            NamespaceRule::Named(name) => format!("the namespace {name}"),
            NamespaceRule::Selector(_) => "the namespace of another selector".to_owned(),
        };
        let detail = format!("it keeps its namespace, though the routing file now gives it {now}");
        Some(Drift::new(DriftKind::Namespace, None, None, detail))
    }

    /// Reports the call rules that name a missing revision, or allow no backend in any fence.
    fn rules(&self) -> impl Iterator<Item = Drift> {
        (1..).zip(self.function.call_rules()).filter_map(|(number, rule)| {
            let is_reached = |name: &BackendName| {
                self.function
                    .revisions
                    .iter()
                    .any(|revision| revision.fence.backends.contains(name))
            };
            let problem = match &rule.revision {
                Some(name) if !resolve::is_known(self.function, name) => {
                    format!("names {name}, which does not exist")
                }
                _ if !rule.backends.as_ref()?.iter().any(is_reached) => {
                    "allows none of its backends".to_owned()
                }
                _ => return None,
            };
            Some(Drift::new(
                DriftKind::Release,
                None,
                None,
                format!("call rule {number} {problem}"),
            ))
        })
    }

    /// Reports the pins under `releases` that lead to no revision that can serve.
    fn pins(&self) -> impl Iterator<Item = Drift> {
        let release =
            if self.function.exists() { self.config.release(&self.function.id) } else { None };
        release.into_iter().flat_map(Release::pins).filter_map(|(name, tag)| {
            let problem = match self.function.pinned_position(tag) {
                _ if !self.function.has_revisions() => "but revisions are off",
                None => "which does not exist",
                Some(position) if !self.function.revisions[position].can_serve() => {
                    "which is not ready"
                }
                Some(_) => return None,
            };
            let detail = format!("`releases` pins {name} to {tag}, {problem}");
            Some(Drift {
                revision: Some(tag.into()),
                ..Drift::new(DriftKind::Release, None, None, detail)
            })
        })
    }
}
