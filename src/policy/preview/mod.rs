//! What a new routing file would do to the functions that run.

mod cautions;
mod copies;
mod releases;

use std::sync::Arc;

pub use cautions::cautions;

use super::{judge, namespace};
use crate::config::{Backend, BackendName, Config};
use crate::model::{Function, Revision, Site, Sites, Snapshot};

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
        // What such a function then looks like depends on the backends' word, not on its stamp.
        if self.config.keys.is_empty() && old.copies().any(|copy| copy.is_sealed()) {
            let detail = "with no key its stamp cannot be opened: it is not repaired, \
                          and any revisions become functions of their own";
            return vec![Change::new(Effect::Strand, detail)];
        }
        let mut family = old.family();
        for sightings in &mut family.slots {
            sightings.retain(|sighting| self.keeps(sighting.copy.backend(), &old.id.namespace));
        }
        let new = judge::judge(self.config, family);
        let mut changes = Vec::new();
        for revision in &old.revisions {
            let then = new.as_ref().and_then(|new| new.revision_in(&revision.truth.name));
            changes.extend(self.copies(revision, then));
        }
        if let Some(new) = new.filter(Function::exists) {
            changes.extend(self.releases(old, &new));
            changes.extend(self.expiries(old, &new));
            changes.extend(self.displacement(old, &new));
            changes.extend(self.bare_name(old));
        }
        changes
    }

    /// Whether the backend would still serve the same namespace under this name.
    fn keeps(&self, backend: &str, namespace: &str) -> bool {
        let own =
            |config: &Config| Some(config.backend(backend)?.own_namespace(namespace)?.to_owned());
        own(self.config) == own(&self.before.config)
    }

    fn displacement(&self, old: &Function, new: &Function) -> Option<Change> {
        let rule = namespace::displacement(self.config, new)?;
        let detail = "it keeps its namespace, though the file gives it another";
        (Some(rule) != namespace::displacement(&self.before.config, old))
            .then(|| Change::new(Effect::Strand, detail))
    }

    /// Names never search, so another default namespace changes what a bare name reaches.
    fn bare_name(&self, function: &Function) -> Option<Change> {
        let (id, default) = (&function.id, &self.config.default_namespace);
        let loses_it =
            id.namespace == self.before.config.default_namespace && id.namespace != *default;
        loses_it.then(|| {
            let detail = format!("/function/{0} would mean {0}.{default}", id.name);
            Change::new(Effect::Shift, detail)
        })
    }
}

impl Change {
    fn new(effect: Effect, detail: impl Into<String>) -> Self {
        Self { effect, revision: None, backend: None, detail: detail.into() }
    }

    fn of(self, revision: &Revision) -> Self {
        Self { revision: revision.tag.clone(), ..self }
    }

    fn on(self, backend: &BackendName) -> Self {
        Self { backend: Some(backend.clone()), ..self }
    }
}
