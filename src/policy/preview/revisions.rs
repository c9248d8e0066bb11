//! What would become of a function's revisions: which take calls, and which expire.

use std::collections::BTreeSet;

use super::Preview;
use super::change::{Change, Effect};
use crate::model::Function;
use crate::openfaas::name::listed;
use crate::policy::converge::{self, PlanOptions, RepairKind};
use crate::policy::revisions;
use crate::policy::routing::resolve;

impl Preview<'_> {
    pub(super) fn releases(&self, old: &Function, new: &Function) -> Vec<Change> {
        let pinned =
            [self.before.config(), &self.after.config].map(|config| config.release(&old.id));
        let pins = pinned.into_iter().flatten().flat_map(revisions::pins);
        let names: BTreeSet<&str> = pins.map(|(name, _)| name).collect();
        let changes = names.into_iter().filter_map(|name| {
            let (from, to) = (shares(old, name), shares(new, name));
            let detail = format!("{name} reaches {to}, in place of {from}");
            (from != to).then(|| Change::new(Effect::Shift, detail))
        });
        changes.collect()
    }

    pub(super) fn expiries(&self, old: &Function, new: &Function) -> Vec<Change> {
        let expiring = |evidence, function| {
            let drift = converge::plan(evidence, function, PlanOptions::default()).into_iter();
            drift.filter(|drift| {
                drift.repair.as_ref().is_some_and(|repair| repair.kind() == RepairKind::Expire)
            })
        };
        let already: Vec<_> = expiring(self.before, old).map(|drift| drift.revision).collect();
        expiring(self.after(), new)
            .filter(|drift| !already.contains(&drift.revision))
            .map(|drift| Change {
                revision: drift.revision,
                ..Change::new(Effect::Prune, drift.detail)
            })
            .collect()
    }
}

/// The revisions that `current` or an alias reaches, in words.
fn shares(function: &Function, name: &str) -> String {
    let split = resolve::split(function, name);
    let share = |(position, _): &(usize, u64)| {
        let tag = function.revisions.get(*position)?.tag.as_deref()?;
        Some(format!("{tag} ({:.0}%)", revisions::share(split?, *position)))
    };
    listed(split.into_iter().flatten().filter_map(share).collect::<BTreeSet<_>>())
}
