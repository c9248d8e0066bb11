//! What would become of one revision's copies, and of its calls.

use super::Preview;
use super::change::{Change, Effect};
use super::outlook::Outlook;
use crate::config::{BackendName, Config, Strategy};
use crate::model::{Duty, Function, Instance, Revision};
use crate::openfaas::name::listed;
use crate::policy::placement::overrides;
use crate::policy::renames::{Renames, names_backend};
use crate::policy::routing::rank;
use crate::policy::{FunctionSettings, secrets};

/// One function's outlook under the file in force, and under the new one.
pub(super) struct Outlooks {
    pub was: Outlook,
    pub will: Outlook,
}

/// What becomes of a copy under one routing file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Wanted,
    /// The file leaves its revision no backend.
    Homeless,
    Unwanted,
    Pruned,
}

impl Fate {
    fn of(outlook: &Outlook, copy: &Instance, backend: &BackendName) -> Self {
        match outlook.wanted_for(&copy.name) {
            _ if outlook.pruned.contains(&(copy.name.clone(), backend.clone())) => Self::Pruned,
            [] => Self::Homeless,
            wanted if wanted.contains(backend) => Self::Wanted,
            _ => Self::Unwanted,
        }
    }
}

impl Preview<'_> {
    /// `live` is the function as it is now. `revision` is one of its own, or one that is in conflict
    /// now and will not be. Each change calls its backend by the new name.
    pub(super) fn copies(
        &self,
        live: &Function,
        revision: &Revision,
        outlooks: &Outlooks,
    ) -> Vec<Change> {
        let slot = &revision.newest.name;
        let mut changes = self.creations(live, revision, outlooks);
        let now = live.revision_in(slot);
        let intruders = live.intruders.iter().filter(|copy| now.is_none() && copy.name == *slot);
        for copy in now.iter().flat_map(|now| now.own_instances()).chain(intruders) {
            changes.extend(self.loss(copy, outlooks));
        }
        for copy in now.iter().flat_map(|now| now.newest_copies()) {
            changes.extend(self.rewrite(&copy.instance, outlooks.will.wanted_for(slot)));
        }
        changes.extend(self.shift(outlooks.was.revision_in(slot), outlooks.will.revision_in(slot)));
        changes.into_iter().map(|change| change.of(revision)).collect()
    }

    fn creations(&self, live: &Function, revision: &Revision, outlooks: &Outlooks) -> Vec<Change> {
        let slot = &revision.newest.name;
        let detail = if revision.newest.is_sealed() {
            "a copy is created after sync.settle"
        } else {
            "a copy is wanted; with no sealed stamp, only a deploy creates it"
        };
        let is_new = |backend: &&BackendName| {
            let old_name = self.renames.old_name(backend);
            !outlooks.was.wanted_for(slot).contains(old_name)
                && live.instance_on(old_name, slot).is_none()
        };
        let mut changes = Vec::new();
        for backend in outlooks.will.wanted_for(slot).iter().filter(is_new) {
            changes.push(Change::new(Effect::Create, detail).on(backend));
            changes.extend(self.lacking_secrets(revision, backend));
            changes.extend(self.lacking_values(revision, backend));
        }
        changes
    }

    pub(super) fn lacking_secrets(&self, old: &Revision, backend: &BackendName) -> Option<Change> {
        let id = &old.input.id;
        let lacking = secrets::unlisted(self.after(), backend, &id.namespace, &old.newest.secrets);
        let detail =
            format!("{id} needs secrets that {backend} does not list: {}", listed(&lacking));
        (!lacking.is_empty()).then(|| Change::new(Effect::Warning, detail).on(backend))
    }

    /// Warns of keys that only other backends have a `KEY@BACKEND` for. The plain value, which the
    /// new copy would get, is often some other region's.
    pub(super) fn lacking_values(&self, old: &Revision, backend: &BackendName) -> Option<Change> {
        let request = old.stamp()?.deployment()?;
        let keys = overrides::only_elsewhere(&request, self.after.config.backend(backend)?);
        let detail = format!(
            "{} has no value of its own for {backend}, as others have, of: {}",
            old.input.id,
            listed(&keys)
        );
        (!keys.is_empty()).then(|| Change::new(Effect::Warning, detail).on(backend))
    }

    fn rewrite(&self, instance: &Instance, wanted: &[BackendName]) -> Option<Change> {
        let (stamp, name) = (instance.stamp()?, self.renames.new_name(instance.backend()));
        let was = self.before.config().backend(instance.backend())?;
        let will = self.after.config.backend(name)?;
        let is_given = |(old_name, _): (&BackendName, &BackendName)| {
            stamp.backends.contains(old_name)
                && stamp.deployment().is_some_and(|request| names_backend(&request, old_name))
        };
        if wanted.contains(name) && self.renames.iter().any(is_given) {
            let detail = "its copy is written again, with the new name in its request";
            return Some(Change::new(Effect::Rewrite, detail).on(name));
        }
        if was.overrides == will.overrides
            || !wanted.contains(name)
            || !overrides::are_outdated(stamp, will)
        {
            return None;
        }
        let detail =
            match stamp.deployment().map(|request| overrides::for_backend(&request, will)) {
                Some(Some(sent)) => {
                    format!("its copy is written again, with its own {}", listed(sent.differences))
                }
                Some(None) => "its copy is written again, as it was deployed".to_owned(),
                None => "its overrides change; with no sealed stamp, only a deploy applies them"
                    .to_owned(),
            };
        Some(Change::new(Effect::Rewrite, detail).on(name))
    }

    /// What becomes of a copy that the new file gives up. `None` if its fate does not change.
    fn loss(&self, copy: &Instance, outlooks: &Outlooks) -> Option<Change> {
        let (holder, backend) = (copy.backend(), self.renames.new_name(copy.backend()));
        let (effect, detail) = match Fate::of(&outlooks.will, copy, backend) {
            _ if !self.keeps(holder, &copy.location.namespace) => {
                (Effect::Strand, "its copy stays there, out of the federation")
            }
            fate if fate == Fate::of(&outlooks.was, copy, holder) => return None,
            Fate::Wanted => return None,
            Fate::Pruned => (Effect::Prune, "its copy goes once the others are ready"),
            _ if outlooks.will.revision_in(&copy.name).is_none() => (
                Effect::Strand,
                "its copy will be in conflict, since its owner may not use another backend that \
                 has the function",
            ),
            Fate::Homeless => {
                (Effect::Strand, "the file leaves it no backend, so this copy stays and serves")
            }
            Fate::Unwanted => (Effect::Strand, "its copy is unwanted, and stays until pruned"),
        };
        Some(Change::new(effect, detail).on(backend))
    }

    fn shift(&self, was: Option<&Revision>, will: Option<&Revision>) -> Option<Change> {
        let from = was.map(|was| calls(self.before.config(), was, &self.renames));
        let to = will.map(|will| calls(&self.after.config, will, &Renames::default()));
        let detail = match (from, to) {
            (from, to) if from == to => return None,
            (_, None) => "no copy is left to take its calls".to_owned(),
            (None, Some(to)) => format!("calls go to {to}"),
            (Some(from), Some(to)) => format!("calls go to {to}, in place of {from}"),
        };
        Some(Change::new(Effect::Shift, detail))
    }
}

/// Where calls go while all is well, in words. The backends go by their names after `renames`.
fn calls(config: &Config, revision: &Revision, renames: &Renames) -> String {
    let has_primary = revision.on_duty.iter().any(|post| post.duty == Duty::Primary);
    let serving = revision
        .targets_with_duties()
        .filter(|(_, duty)| *duty == Duty::Primary || !has_primary)
        .map(|(target, _)| target.instance.backend());
    let settings = FunctionSettings::of(config, &revision.input);
    let candidate = |name: &BackendName| Some((&**config.backend(name)?, settings.weight(name)));
    let candidates: Vec<_> = serving.filter_map(candidate).collect();
    let first = rank::first_choices(settings.strategy, &candidates).into_iter();
    let mut first: Vec<(&BackendName, u32)> =
        first.map(|(name, weight)| (renames.new_name(name), weight)).collect();
    // Among copies that share the calls, the order changes nothing.
    first.sort();

    let names = first.iter().map(|(name, _)| name);
    let total: f64 = first.iter().map(|(_, weight)| f64::from(*weight)).sum();
    let with_share = |(name, weight): &(&BackendName, u32)| {
        format!("{name} ({:.0}%)", 100.0 * f64::from(*weight) / total)
    };
    match settings.strategy {
        Strategy::Weighted if first.len() > 1 => listed(first.iter().map(with_share)),
        Strategy::Fastest if first.len() > 1 => format!("the fastest of {}", listed(names)),
        _ => listed(names),
    }
}
