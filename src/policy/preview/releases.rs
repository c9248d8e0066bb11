//! What would become of a function's revisions: which take calls, and which expire.

use std::collections::BTreeSet;

use super::{Change, Effect, Preview};
use crate::model::Function;
use crate::policy::converge::{self, Mandate, Verb};
use crate::policy::{listed, releases, resolve};

impl Preview<'_> {
    pub(super) fn releases(&self, old: &Function, new: &Function) -> Vec<Change> {
        let pinned = [&*self.before.config, self.config].map(|config| config.releases.get(&old.id));
        let pins = pinned.into_iter().flatten().flat_map(releases::pins);
        let names: BTreeSet<&str> = pins.map(|(name, _)| name).collect();
        let changes = names.into_iter().filter_map(|name| {
            let (from, to) = (shares(old, name), shares(new, name));
            let detail = format!("{name} reaches {to}, in place of {from}");
            (from != to).then(|| Change::new(Effect::Shift, detail))
        });
        changes.collect()
    }

    pub(super) fn expiries(&self, old: &Function, new: &Function) -> Vec<Change> {
        let expiring = |config, sites, function| {
            let drift = converge::survey(config, sites, function, Mandate::default()).into_iter();
            drift.filter(|drift| drift.step.as_ref().is_some_and(|step| step.verb == Verb::Expire))
        };
        let already: Vec<_> = expiring(&self.before.config, &self.before.sites, old)
            .map(|drift| drift.revision)
            .collect();
        expiring(self.config, &self.sites, new)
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
        Some(format!("{tag} ({:.0}%)", releases::share(split?, *position)))
    };
    listed(split.into_iter().flatten().filter_map(share).collect::<BTreeSet<_>>())
}
