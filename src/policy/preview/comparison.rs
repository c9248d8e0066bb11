//! The federation under the routing file in force, beside the same under a new one.

use std::sync::Arc;

use crate::config::{BackendConfig, BackendName, Config, Namespaces};
use crate::model::{BackendState, Evidence, Knowledge, NamespaceState, Observations, Snapshot};
use crate::policy::placement::place::{UsageTable, usage_of};
use crate::policy::renames::Renames;

/// The comparison of two routing files. One preview serves all the functions, so that the copies
/// planned for one function leave less room for the next.
pub struct Preview<'a> {
    /// The federation as it is, under the file in force.
    pub(super) before: Evidence<'a>,
    /// The new file and its backends, with no functions.
    pub(super) after: Snapshot,
    /// Each counts the copies that the preview has planned so far under its file.
    pub(super) usage_before: UsageTable,
    pub(super) usage_after: UsageTable,
    pub(super) renames: Renames,
    pub(super) now_millis: u64,
}

impl<'a> Preview<'a> {
    /// A backend that is new in `config` is taken to be empty, and to answer.
    pub fn new(before: Evidence<'a>, config: Arc<Config>, now_millis: u64) -> Self {
        let renames = Renames::between(before.config(), &config);
        let assumed = |backend: &Arc<BackendConfig>| {
            let promised = match &backend.namespaces {
                Namespaces::Only(names) => names.keys().collect(),
                Namespaces::Listed => Vec::from_iter(before.snapshot.namespaces.iter()),
            };
            let empty = NamespaceState {
                functions: Knowledge::Current,
                secrets: Knowledge::Current,
                ..NamespaceState::unread(None)
            };
            let namespaces =
                promised.into_iter().map(|name| (name.clone(), empty.clone())).collect();
            BackendState {
                layout: Knowledge::Current,
                namespaces,
                ..BackendState::new(backend.clone())
            }
        };
        let known = |name: &BackendName| before.snapshot.backends.get(renames.old_name(name));
        let state = |backend: &Arc<BackendConfig>| match known(&backend.name) {
            Some(known) if known.config.namespaces == backend.namespaces => {
                BackendState { config: backend.clone(), ..known.clone() }
            }
            Some(known) => BackendState {
                platform: known.platform.clone(),
                usage: known.usage,
                ..assumed(backend)
            },
            None => assumed(backend),
        };
        let after = Snapshot::new(config.clone(), config.backends.iter().map(state).collect());
        let (usage_before, usage_after) = (usage_of(before.snapshot), usage_of(&after));
        Self { before, after, usage_before, usage_after, renames, now_millis }
    }

    pub fn renames(&self) -> &Renames {
        &self.renames
    }

    pub(super) fn after(&self) -> Evidence<'_> {
        Evidence { snapshot: &self.after, unanswered: self.before.unanswered }
    }

    /// Whether a backend of the file in force would still serve the same namespace under this name.
    pub(super) fn keeps(&self, backend: &BackendName, namespace: &str) -> bool {
        let name_there = |config: &Config, backend: &BackendName| {
            Some(config.backend(backend)?.own_namespace(namespace)?.to_owned())
        };
        name_there(&self.after.config, self.renames.new_name(backend))
            == name_there(self.before.config(), backend)
    }

    /// What the new file would see of the copies and marks that the file in force sees.
    pub(super) fn carried_over(&self, mut observations: Observations) -> Observations {
        let namespace = observations.id.namespace.clone();
        for copies in &mut observations.slots {
            copies.retain(|copy| self.keeps(copy.backend(), &namespace));
            for copy in copies {
                let new_name = self.renames.new_name(copy.backend());
                if new_name != copy.backend() {
                    *copy = Arc::new(copy.on_backend(new_name));
                }
            }
        }
        for stored in &mut observations.marks {
            *stored = stored.on_backend(self.renames.new_name(&stored.location.backend));
        }
        observations
    }
}
