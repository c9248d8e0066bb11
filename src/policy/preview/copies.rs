//! What would become of one revision's copies, and of its calls.

use super::{Change, Effect, Preview};
use crate::config::{BackendName, Config, Strategy};
use crate::model::Revision;
use crate::policy::converge::{self, Mandate};
use crate::policy::{listed, routes};

/// The backends that a revision should be on, under the two files.
struct Wanted {
    was: Vec<BackendName>,
    will: Vec<BackendName>,
}

impl Preview<'_> {
    /// `new` is `None` if the new file reaches no copy of it.
    pub(super) fn copies(&mut self, old: &Revision, new: Option<&Revision>) -> Vec<Change> {
        let under = |config, sites, revision| {
            converge::wanted(config, sites, revision, Mandate::default()).wanted
        };
        let wanted = Wanted {
            was: under(&self.before.config, &self.before.sites, old),
            will: new.map(|new| under(self.config, &self.sites, new)).unwrap_or_default(),
        };
        let mut changes = self.creations(old, &wanted);
        let holders = old.own_copies().map(|copy| copy.backend());
        changes.extend(holders.filter_map(|backend| self.loss(old, backend, &wanted)));
        changes.extend(self.shift(old, new, &wanted));
        changes.into_iter().map(|change| change.of(old)).collect()
    }

    fn creations(&mut self, old: &Revision, Wanted { was, will }: &Wanted) -> Vec<Change> {
        let is_sealed = old.truth.is_sealed();
        let detail = match is_sealed {
            true => "a copy is created after sync.settle",
            false => "a copy is wanted; with no sealed stamp, only a deploy creates it",
        };
        let mut changes = Vec::new();
        for backend in will.iter().filter(|name| !was.contains(name) && old.on(name).is_none()) {
            changes.push(Change::new(Effect::Create, detail).on(backend));
            if let Some(site) = self.sites.get_mut(backend).filter(|_| is_sealed) {
                site.functions += 1;
                site.memory = site.memory.saturating_add(old.subject.memory);
            }
        }
        changes
    }

    fn loss(&self, old: &Revision, backend: &BackendName, wanted: &Wanted) -> Option<Change> {
        let Wanted { was, will } = wanted;
        let prunes = self.config.sync.prune && old.truth.is_sealed() && !will.is_empty();
        let starts_pruning = prunes && !self.before.config.sync.prune;
        let (effect, detail) = if !self.keeps(backend, &old.subject.id.namespace) {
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
        let from = calls(&self.before.config, old, &wanted.was);
        let to = calls(self.config, new, &wanted.will);
        let detail = format!("calls go to {to}, in place of {from}");
        (from != to).then(|| Change::new(Effect::Shift, detail))
    }
}

/// Where calls go while all is well, in words.
fn calls(config: &Config, revision: &Revision, wanted: &[BackendName]) -> String {
    let comes_to_be =
        |name: &&BackendName| revision.truth.is_sealed() || revision.on(name).is_some();
    let mut serving: Vec<_> = wanted.iter().filter(comes_to_be).collect();
    if serving.is_empty() {
        serving = revision.serving().map(|target| target.copy.backend()).collect();
    }
    prefer(&mut serving, |name| config.backend(name).is_some_and(|backend| !backend.drain));

    let route = routes::placement(config, &revision.subject).map(|(_, route)| route);
    let weight = |name: &BackendName| {
        route.and_then(|route| route.weights.get(name)).map_or(1.0, |weight| f64::from(*weight))
    };
    let strategy = revision.routing.strategy;
    if strategy == Strategy::Weighted {
        prefer(&mut serving, |name| weight(name) > 0.0);
    }
    let total: f64 = serving.iter().map(|name| weight(name)).sum();
    if strategy == Strategy::Failover || total == 0.0 && strategy == Strategy::Weighted {
        serving.truncate(1);
    }
    // Among copies that share the calls, the order changes nothing.
    serving.sort();
    match strategy {
        Strategy::Weighted if serving.len() > 1 => listed(
            serving.iter().map(|name| format!("{name} ({:.0}%)", 100.0 * weight(name) / total)),
        ),
        Strategy::Fastest if serving.len() > 1 => format!("the fastest of {}", listed(serving)),
        _ => listed(serving),
    }
}

/// Keeps those that qualify, unless none does.
fn prefer(backends: &mut Vec<&BackendName>, qualifies: impl Fn(&BackendName) -> bool) {
    if backends.iter().any(|name| qualifies(name)) {
        backends.retain(|name| qualifies(name));
    }
}
