//! What would become of one revision's copies, and of its calls.

use super::Preview;
use super::change::{Change, Effect};
use crate::config::{BackendName, Config, Strategy};
use crate::model::{Instance, Revision};
use crate::openfaas::name::listed;
use crate::policy::FunctionSettings;
use crate::policy::converge::{self, PlanOptions};
use crate::policy::placement::overrides;
use crate::policy::routing::rank;

/// The backends that a revision should be on, under the two files.
struct Wanted {
    was: Vec<BackendName>,
    will: Vec<BackendName>,
}

impl Preview<'_> {
    /// `new` is `None` if the new file reaches no copy of it.
    pub(super) fn copies(&mut self, old: &Revision, new: Option<&Revision>) -> Vec<Change> {
        let planned = PlanOptions { usage: Some(&self.usage), ..PlanOptions::default() };
        let will = new.map(|new| converge::wanted(self.after(), new, planned).wanted);
        let wanted = Wanted {
            was: converge::wanted(self.before, old, PlanOptions::default()).wanted,
            will: will.unwrap_or_default(),
        };
        let mut changes = self.creations(old, &wanted);
        let holders = old.own_instances().map(|instance| instance.backend());
        changes.extend(holders.filter_map(|backend| self.loss(old, backend, &wanted)));
        changes
            .extend(old.newest_copies().filter_map(|state| self.rewrite(&state.instance, &wanted)));
        changes.extend(self.shift(old, new, &wanted));
        changes.into_iter().map(|change| change.of(old)).collect()
    }

    fn creations(&mut self, old: &Revision, Wanted { was, will }: &Wanted) -> Vec<Change> {
        let is_sealed = old.newest.is_sealed();
        let detail = if is_sealed {
            "a copy is created after sync.settle"
        } else {
            "a copy is wanted; with no sealed stamp, only a deploy creates it"
        };
        let mut changes = Vec::new();
        for backend in will.iter().filter(|name| !was.contains(name) && old.on(name).is_none()) {
            changes.push(Change::new(Effect::Create, detail).on(backend));
            changes.extend(self.lacking_secrets(old, backend));
            changes.extend(self.lacking_values(old, backend));
            if is_sealed && let Some(usage) = self.usage.get_mut(backend) {
                usage.add(old.input.memory);
            }
        }
        changes
    }

    fn lacking_secrets(&self, old: &Revision, backend: &BackendName) -> Option<Change> {
        let id = &old.input.id;
        let store = self.after().secret_store(self.after.backends.get(backend)?, &id.namespace);
        let will_have = |name: &&String| {
            let is_filled = self.after.config.secrets.contains_key(&id.sibling(name.as_str()));
            store.as_ref().is_some_and(|store| is_filled || store.names.listed.contains(*name))
        };
        let lacking: Vec<&String> =
            old.newest.secrets.iter().filter(|name| !will_have(name)).collect();
        let detail =
            format!("{id} needs secrets that {backend} does not list: {}", listed(&lacking));
        (!lacking.is_empty()).then(|| Change::new(Effect::Warning, detail).on(backend))
    }

    /// Warns of keys that only other backends have a `KEY@BACKEND` for. The plain value, which the
    /// new copy would get, is often some other region's.
    fn lacking_values(&self, old: &Revision, backend: &BackendName) -> Option<Change> {
        let request = old.stamp()?.deployment()?;
        let keys = overrides::only_elsewhere(&request, self.after.config.backend(backend)?);
        let detail = format!(
            "{} has no value of its own for {backend}, as others have, of: {}",
            old.input.id,
            listed(&keys)
        );
        (!keys.is_empty()).then(|| Change::new(Effect::Warning, detail).on(backend))
    }

    fn rewrite(&self, instance: &Instance, wanted: &Wanted) -> Option<Change> {
        let (stamp, name) = (instance.stamp()?, instance.backend());
        let (was, will) = (self.before.config().backend(name)?, self.after.config.backend(name)?);
        if was.overrides == will.overrides
            || !wanted.will.contains(name)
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

    /// What becomes of a holder's copy that the new file gives up. `None` if nothing changes.
    fn loss(&self, old: &Revision, backend: &BackendName, wanted: &Wanted) -> Option<Change> {
        let Wanted { was, will } = wanted;
        let prunes = self.after.config.sync.prune && old.newest.is_sealed() && !will.is_empty();
        let starts_pruning = prunes && !self.before.config().sync.prune;
        let (effect, detail) = if !self.keeps(backend, &old.input.id.namespace) {
            (Effect::Strand, "its copy stays there, out of the federation")
        } else if will.contains(backend) || !(was.contains(backend) || starts_pruning) {
            return None;
        } else if will.is_empty() {
            (Effect::Strand, "the file leaves it no backend, so this copy stays and serves")
        } else if prunes {
            (Effect::Prune, "its copy goes once the others are ready")
        } else {
            (Effect::Strand, "its copy is unwanted, and stays until pruned")
        };
        Some(Change::new(effect, detail).on(backend))
    }

    fn shift(&self, old: &Revision, new: Option<&Revision>, wanted: &Wanted) -> Option<Change> {
        let Some(new) = new else {
            return Some(Change::new(Effect::Shift, "no copy is left to take its calls"));
        };
        let from = calls(self.before.config(), old, &wanted.was);
        let to = calls(&self.after.config, new, &wanted.will);
        let detail = format!("calls go to {to}, in place of {from}");
        (from != to).then(|| Change::new(Effect::Shift, detail))
    }
}

/// Where calls go while all is well, in words.
fn calls(config: &Config, revision: &Revision, wanted: &[BackendName]) -> String {
    let comes_to_be =
        |name: &&BackendName| revision.newest.is_sealed() || revision.on(name).is_some();
    let mut serving: Vec<_> = wanted.iter().filter(comes_to_be).collect();
    if serving.is_empty() {
        serving = revision.targets().map(|target| target.instance.backend()).collect();
    }
    let settings = FunctionSettings::of(config, &revision.input);
    let candidate = |name: &BackendName| Some((&**config.backend(name)?, settings.weight(name)));
    let candidates: Vec<_> = serving.into_iter().filter_map(candidate).collect();
    let mut first = rank::first_choices(settings.strategy, &candidates);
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
