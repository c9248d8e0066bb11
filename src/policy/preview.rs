//! What a new routing file would do to the functions that run.

use std::sync::Arc;

use super::converge::{self, Mandate, Verb};
use super::{judge, listed, namespace, releases};
use crate::config::{Backend, BackendName, Config, Strategy};
use crate::model::{Function, Revision, Site, Sites, Snapshot, Split};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Create,
    /// Calls go elsewhere.
    Shift,
    /// Left where the file no longer wants it, or out of the federation's reach.
    Strand,
    Prune,
}

#[derive(Debug)]
pub struct Change {
    pub effect: Effect,
    pub revision: Option<Arc<str>>,
    pub backend: Option<BackendName>,
    pub detail: String,
}

pub struct Preview<'a> {
    before: &'a Snapshot,
    config: &'a Config,
    /// Counts the copies that the preview has planned so far.
    sites: Sites,
}

impl Effect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Shift => "shift",
            Self::Strand => "strand",
            Self::Prune => "prune",
        }
    }
}

impl<'a> Preview<'a> {
    /// A backend that is new in `config` is taken to be empty, and to answer.
    pub fn new(before: &'a Snapshot, config: &'a Config) -> Self {
        let site = |settings: &Arc<Backend>| match before.sites.get(&settings.name) {
            Some(known) if known.config.namespaces == settings.namespaces => {
                Site { config: settings.clone(), ..known.clone() }
            }
            Some(known) => Site { config: settings.clone(), spaces: None, ..known.clone() },
            None => Site { silence: None, ..Site::new(settings.clone()) },
        };
        Self { before, config, sites: config.backends.iter().map(site).collect() }
    }

    pub fn changes(&mut self, old: &Function) -> Vec<Change> {
        let mut family = old.family();
        for sightings in &mut family.slots {
            sightings.retain(|sighting| self.keeps(sighting.copy.backend(), &old.id.namespace));
        }
        let new = judge::judge(self.config, family);
        let mut changes = Vec::new();
        for revision in &old.revisions {
            let then = new.as_ref().and_then(|new| new.revision_in(&revision.truth.name));
            self.revision(revision, then, &mut changes);
        }
        if let Some(new) = &new {
            changes.extend(self.releases(old, new).chain(self.expiries(old, new)));
            let displaced = namespace::displacement(self.config, new);
            if displaced.is_some() && displaced != namespace::displacement(&self.before.config, old)
            {
                let detail = "it keeps its namespace, though the file gives it another";
                changes.push(Change::new(Effect::Strand, None, None, detail));
            }
        }
        changes
    }

    /// Whether the backend would still serve the same namespace under this name.
    fn keeps(&self, backend: &str, namespace: &str) -> bool {
        let own =
            |config: &Config| Some(config.backend(backend)?.own_namespace(namespace)?.to_owned());
        own(self.config) == own(&self.before.config)
    }

    fn revision(&mut self, old: &Revision, new: Option<&Revision>, changes: &mut Vec<Change>) {
        let mut add = |effect, backend: Option<&BackendName>, detail: &str| {
            changes.push(Change::new(effect, Some(old), backend, detail));
        };
        let wanted = |config, sites, revision| {
            converge::wanted(config, sites, revision, Mandate::default()).wanted
        };
        let was = wanted(&self.before.config, &self.before.sites, old);
        let will = new.map(|new| wanted(self.config, &self.sites, new)).unwrap_or_default();
        let is_sealed =
            new.is_some_and(|new| new.truth.is_sealed()) && !self.config.keys.is_empty();

        for backend in will.iter().filter(|name| !was.contains(name) && old.on(name).is_none()) {
            let detail = match is_sealed {
                true => "a copy is created after sync.settle",
                false => "a copy is wanted; with no sealed stamp, only a deploy creates it",
            };
            add(Effect::Create, Some(backend), detail);
            if let Some(site) = self.sites.get_mut(backend).filter(|_| is_sealed) {
                site.functions += 1;
                site.memory = site.memory.saturating_add(old.subject.memory);
            }
        }
        let prunes = self.config.sync.prune && is_sealed && !will.is_empty();
        for backend in old.own_copies().map(|copy| copy.backend()) {
            let is_newly_unwanted =
                was.contains(backend) || prunes && !self.before.config.sync.prune;
            if !self.keeps(backend, &old.subject.id.namespace) {
                add(Effect::Strand, Some(backend), "its copy stays there, out of the federation");
            } else if !will.contains(backend) && is_newly_unwanted {
                match prunes {
                    true => {
                        add(Effect::Prune, Some(backend), "its copy goes once the others are ready")
                    }
                    false => add(
                        Effect::Strand,
                        Some(backend),
                        "its copy is unwanted, and stays until pruned",
                    ),
                }
            }
        }
        let creates = |name: &&BackendName| is_sealed || old.on(name).is_some();
        let serving: Vec<BackendName> = will.iter().filter(creates).cloned().collect();
        let from = calls(&self.before.config, old, &was);
        let to = new.map_or_else(|| listed::<&str>([]), |new| calls(self.config, new, &serving));
        if from != to && (new.is_none() || !serving.is_empty()) {
            add(Effect::Shift, None, &format!("calls go to {to}, in place of {from}"));
        }
    }

    fn releases(&self, old: &Function, new: &Function) -> impl Iterator<Item = Change> {
        let pinned = [&*self.before.config, self.config].map(|config| config.releases.get(&old.id));
        let mut names: Vec<&str> =
            pinned.into_iter().flatten().flat_map(releases::pins).map(|(name, _)| name).collect();
        names.sort_unstable();
        names.dedup();
        let changes = names.into_iter().filter_map(|name| {
            let [from, to] = [old, new].map(|f| shares(f, super::resolve::split(f, name)));
            let detail = format!("{name} reaches {to}, in place of {from}");
            (from != to).then(|| Change::new(Effect::Shift, None, None, &detail))
        });
        changes.collect::<Vec<_>>().into_iter()
    }

    fn expiries(&self, old: &Function, new: &Function) -> impl Iterator<Item = Change> {
        let expiring = |config, sites, function| {
            let drift = converge::survey(config, sites, function, Mandate::default()).into_iter();
            drift.filter(|drift| drift.step.as_ref().is_some_and(|step| step.verb == Verb::Expire))
        };
        let already: Vec<_> = expiring(&self.before.config, &self.before.sites, old)
            .map(|old| old.revision)
            .collect();
        let new = expiring(self.config, &self.sites, new);
        let changes = new.filter(|drift| !already.contains(&drift.revision)).map(|drift| Change {
            revision: drift.revision,
            ..Change::new(Effect::Prune, None, None, &drift.detail)
        });
        changes.collect::<Vec<_>>().into_iter()
    }
}

impl Change {
    fn new(
        effect: Effect,
        revision: Option<&Revision>,
        backend: Option<&BackendName>,
        detail: &str,
    ) -> Self {
        let revision = revision.and_then(|revision| revision.tag.clone());
        Self { effect, revision, backend: backend.cloned(), detail: detail.to_owned() }
    }
}

/// Where calls go while all is well, in words.
fn calls(config: &Config, revision: &Revision, holders: &[BackendName]) -> String {
    let is_draining = |name: &&BackendName| config.backend(name).is_some_and(|own| own.drain);
    let (draining, mut first): (Vec<_>, Vec<_>) = holders.iter().partition(is_draining);
    if first.is_empty() {
        first = draining;
    }
    let route = super::routes::placement(config, &revision.subject).map(|(_, route)| route);
    let weighed = |name: &&BackendName| {
        format!("{name} ({})", route.and_then(|route| route.weights.get(*name)).unwrap_or(&1))
    };
    match revision.routing.strategy {
        Strategy::Weighted if first.len() > 1 => listed(first.iter().map(weighed)),
        Strategy::Fastest if first.len() > 1 => format!("the fastest of {}", listed(first)),
        _ => listed(first.first()),
    }
}

fn shares(function: &Function, split: Option<&Split>) -> String {
    let share = |(position, _): &(usize, u64)| {
        let tag = function.revisions.get(*position)?.tag.as_deref()?;
        Some(format!("{tag} ({:.0}%)", releases::share(split?, *position)))
    };
    listed(split.into_iter().flatten().filter_map(share))
}
