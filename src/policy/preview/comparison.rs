//! The federation under the routing file in force, beside the same under a new one.

use std::sync::Arc;

use crate::config::Namespaces;
use crate::config::{BackendConfig, Config};
use crate::model::{BackendState, Evidence, Knowledge, NamespaceState, Snapshot};
use crate::policy::placement::place::UsageTable;

/// The comparison of two routing files. One preview serves all the functions, so that the copies
/// planned for one function leave less room for the next.
pub struct Preview<'a> {
    /// The federation as it is, under the file in force.
    pub(super) before: Evidence<'a>,
    /// The new file and its backends, with no functions.
    pub(super) after: Snapshot,
    /// Counts the copies that the preview has planned so far.
    pub(super) usage: UsageTable,
}

impl<'a> Preview<'a> {
    /// A backend that is new in `config` is taken to be empty, and to answer.
    pub fn new(before: Evidence<'a>, config: Arc<Config>) -> Self {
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
        let state = |backend: &Arc<BackendConfig>| match before.snapshot.backends.get(&backend.name)
        {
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
        let usage =
            after.backends.iter().map(|state| (state.name().clone(), state.usage)).collect();
        Self { before, after, usage }
    }

    pub(super) fn after(&self) -> Evidence<'_> {
        Evidence { snapshot: &self.after, unanswered: self.before.unanswered }
    }

    /// Whether the backend would still serve the same namespace under this name.
    pub(super) fn keeps(&self, backend: &str, namespace: &str) -> bool {
        let name_there =
            |config: &Config| Some(config.backend(backend)?.own_namespace(namespace)?.to_owned());
        name_there(&self.after.config) == name_there(self.before.config())
    }
}
