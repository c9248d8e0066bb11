//! What would become of a function's revisions: which take calls, and which expire.

use std::collections::BTreeSet;

use super::Preview;
use super::change::{Change, Effect};
use crate::config::{Config, Release};
use crate::model::{Function, Revision, tag};
use crate::openfaas::name::listed;
use crate::policy::FunctionSettings;
use crate::policy::converge::{self, Drift, PlanOptions, RepairKind};
use crate::policy::placement::privacy;
use crate::policy::routing::resolve;

impl Preview<'_> {
    pub(super) fn releases(&self, old: &Function, new: &Function) -> Vec<Change> {
        let pinned =
            [self.before.config(), &self.after.config].map(|config| config.release(&old.id));
        let pins = pinned.into_iter().flatten().flat_map(Release::pins);
        let mut names: BTreeSet<&str> = pins.map(|(name, _)| name).collect();
        names.insert(tag::CURRENT);
        let changes = names.into_iter().filter_map(|name| {
            let (from, to) = (shares(old, name), shares(new, name));
            let detail = format!("{name} reaches {to}, in place of {from}");
            (from != to).then(|| Change::new(Effect::Shift, detail))
        });
        changes.collect()
    }

    /// Warns of a function whose next deploy would be its first under a revision's own name.
    pub(super) fn gain_of_revisions(&self, old: &Function, new: &Function) -> Option<Change> {
        let has_revisions = |config: &Config, function: &Function| {
            let mut inputs = function.slots().map(|slot| &slot.input);
            inputs.any(|input| FunctionSettings::of(config, input).has_revisions)
        };
        if old.has_revisions()
            || has_revisions(self.before.config(), old)
            || !has_revisions(&self.after.config, new)
        {
            return None;
        }
        let detail = format!(
            "{} gains revisions from its next deploy. Functions and connectors that call it through \
             a backend's own gateway will not follow its releases; point them at the federator",
            old.id
        );
        Some(Change::new(Effect::Warning, detail))
    }

    pub(super) fn expiries(&self, old: &Function, new: &Function) -> Vec<Change> {
        let expiring = |evidence, function| {
            let drift = converge::plan(evidence, function, PlanOptions::default()).into_iter();
            drift.filter(|drift| {
                drift.repair.as_ref().is_some_and(|repair| repair.kind() == RepairKind::Expire)
            })
        };
        let already: Vec<_> = expiring(self.before, old).map(|drift| drift.revision).collect();
        let expired =
            expiring(self.after(), new).filter(|drift| !already.contains(&drift.revision));
        let change = |drift: Drift| Change {
            revision: drift.revision,
            ..Change::new(Effect::Prune, drift.detail)
        };
        let mut changes: Vec<Change> = expired.map(change).collect();
        let expires =
            |revision: &Revision| changes.iter().any(|gone| gone.revision == revision.tag);
        if privacy::turns_public_without(&self.after.config, new, expires) {
            let detail = format!("{} turns public once its private revisions have expired", old.id);
            changes.push(Change::new(Effect::Warning, detail));
        }
        changes
    }
}

/// The revisions that `current` or an alias reaches, in words.
fn shares(function: &Function, name: &str) -> String {
    let split = resolve::split(function, name).cloned().unwrap_or_default();
    let share = |position: usize| {
        let revision = Some(&function.revisions[position]).filter(|_| function.has_revisions())?;
        Some(format!("{} ({:.0}%)", function.exact_name(revision), split.percent_of(position)))
    };
    listed(split.sharers().filter_map(share).collect::<BTreeSet<_>>())
}
