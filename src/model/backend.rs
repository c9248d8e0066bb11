//! What is known of each backend as a whole.

use imbl::OrdMap;
use std::sync::Arc;
use std::time::Instant;

use super::{
    BackendNamespace, Capabilities, InnerFederation, Knowledge, Platform, Provider, SecretMarks,
    SecretNames,
};
use crate::config::{self, BackendName, Config, Namespaces};

/// What a snapshot knows of one backend: its settings, its kind, the namespaces that it serves, and
/// how far each listing can be trusted.
///
/// The inventory keeps one for each backend in the routing file, and edits it as reads end. A
/// failed read erases nothing: it only makes the [`Knowledge`] doubtful.
///
/// The backend's copies are with their functions, in the snapshot. Its client and health change
/// between snapshots, so those are in `backend::Backend`.
#[derive(Clone, Debug)]
pub struct BackendState {
    pub config: Arc<config::BackendConfig>,
    /// `None` until its namespaces have been listed.
    pub platform: Option<Platform>,
    /// Whether a read of its namespaces has ended, in any way.
    pub was_tried: bool,
    /// What is known of which namespaces it serves.
    pub layout: Knowledge,
    /// What is known of the functions and secrets in the namespaces that it does not list. They
    /// are unread while its listing is partial, and otherwise as well known as `layout`.
    pub other_namespaces: Option<Knowledge>,
    /// What it says of its federation. `None` unless it is a federator with no gateway in front.
    pub inner: Option<Arc<InnerFederation>>,
    /// Whether it leads back to this federation.
    pub is_loop: bool,
    /// When it, or one of its namespaces, was last silent.
    pub last_silent: Option<Instant>,
    /// By public name.
    pub namespaces: OrdMap<Arc<str>, NamespaceState>,
    pub usage: Usage,
}

/// What counts against a backend's `max_functions` and `max_memory`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub functions: usize,
    /// In bytes.
    pub memory: u64,
}

impl Usage {
    pub fn add(&mut self, memory: u64) {
        self.functions += 1;
        self.memory = self.memory.saturating_add(memory);
    }

    pub fn remove(&mut self, memory: u64) {
        self.functions = self.functions.saturating_sub(1);
        self.memory = self.memory.saturating_sub(memory);
    }
}

/// One namespace that a backend serves.
#[derive(Clone, Debug, PartialEq)]
pub struct NamespaceState {
    /// What the backend calls this namespace. `None` if the backend has no namespaces.
    pub own_name: Option<Arc<str>>,
    /// Whether a read has ended, in any way.
    pub was_tried: bool,
    pub functions: Knowledge,
    pub secrets: Knowledge,
    /// `false` until its secrets have been listed.
    pub stores_secrets: bool,
    pub secret_names: Arc<SecretNames>,
    pub secret_marks: Arc<SecretMarks>,
    /// Whether a tombstone may have come and gone unseen since its functions were last listed whole.
    pub may_hide_a_removal: bool,
    /// Whether its last listing took longer than `timeouts.list`.
    pub is_slow: bool,
    /// The [keys](Self::digest_of_keys) that were in force when it was last read whole.
    pub read_with_keys: Option<u64>,
}

impl NamespaceState {
    pub fn unread(own_name: Option<Arc<str>>) -> Self {
        Self {
            own_name,
            was_tried: false,
            functions: Knowledge::not_read_yet(),
            secrets: Knowledge::not_read_yet(),
            stores_secrets: false,
            secret_names: Arc::default(),
            secret_marks: Arc::default(),
            may_hide_a_removal: false,
            is_slow: false,
            read_with_keys: None,
        }
    }

    /// Stands for the keys, and their order.
    pub fn digest_of_keys(config: &Config) -> u64 {
        super::digest(Vec::from_iter(config.keys.iter().map(|key| key.expose())))
    }

    pub fn doubt(&mut self, cause: &Arc<str>) {
        self.functions = self.functions.doubted(cause.clone());
        self.secrets = self.secrets.doubted(cause.clone());
    }
}

impl BackendState {
    pub fn new(config: Arc<config::BackendConfig>) -> Self {
        Self {
            config,
            platform: None,
            was_tried: false,
            layout: Knowledge::not_read_yet(),
            other_namespaces: None,
            inner: None,
            is_loop: false,
            last_silent: None,
            namespaces: OrdMap::new(),
            usage: Usage::default(),
        }
    }

    /// Takes new settings, and keeps what is known as far as it still applies.
    pub fn reconfigure(&mut self, config: Arc<config::BackendConfig>) {
        if !self.config.is_reached_like(&config) {
            self.was_tried = false;
            self.inner = None;
            self.is_loop = false;
            self.doubt(&"it has not been read yet".into());
        }
        if self.config.namespaces != config.namespaces && !self.layout.is_unread() {
            let still_applies = |(public, state): &(Arc<str>, NamespaceState)| {
                let Some(configured) = config.own_namespace(public) else { return false };
                state.own_name.as_deref().is_none_or(|known| known == configured)
            };
            self.namespaces = self.namespaces.clone().into_iter().filter(still_applies).collect();
            if let Namespaces::Only(names) = &config.namespaces {
                for (public, own_name) in names {
                    let unread = || NamespaceState::unread(Some(own_name.clone()));
                    self.namespaces.entry(public.clone()).or_insert_with(unread);
                }
            }
        }
        self.config = config;
    }

    /// Nothing that is known of it is current any more.
    pub fn doubt(&mut self, cause: &Arc<str>) {
        self.layout = self.layout.doubted(cause.clone());
        let doubted = self.namespaces.clone().into_iter().map(|(name, mut state)| {
            state.doubt(cause);
            (name, state)
        });
        self.namespaces = doubted.collect();
    }

    /// Whether a read of this namespace has ended, in any way.
    pub fn has_tried(&self, namespace: &str) -> bool {
        self.namespace(namespace).is_some_and(|state| state.was_tried)
    }

    /// Whether a read of each of its namespaces has ended, or cannot begin.
    pub fn was_tried_whole(&self) -> bool {
        let all_tried = || self.namespaces.values().all(|state| state.was_tried);
        self.was_tried && (!self.layout.is_current() || all_tried())
    }

    /// Whether the backend is known to be of a kind that has no namespaces.
    pub fn has_no_namespaces(&self) -> bool {
        self.namespaces.values().any(|state| state.own_name.is_none())
    }

    /// The public names of the namespaces that it serves. Until those have been read, the names
    /// that the routing file gives it.
    pub fn namespace_names(&self) -> Vec<&Arc<str>> {
        match (&self.layout, &self.config.namespaces) {
            (Knowledge::Unread(_), Namespaces::Only(promised)) => promised.keys().collect(),
            _ => self.namespaces.keys().collect(),
        }
    }

    pub fn name(&self) -> &BackendName {
        &self.config.name
    }

    pub fn provider(&self) -> Option<Provider> {
        self.platform.as_ref().map(|platform| platform.provider)
    }

    pub fn namespace(&self, namespace: &str) -> Option<&NamespaceState> {
        self.namespaces.get(namespace)
    }

    pub fn location(&self, namespace: &Arc<str>) -> Option<BackendNamespace> {
        let own_namespace = self.namespace(namespace)?.own_name.clone();
        Some(BackendNamespace {
            backend: self.name().clone(),
            namespace: namespace.clone(),
            own_namespace,
        })
    }

    /// Whether the routing file lets it serve this namespace.
    pub fn may_serve(&self, namespace: &str) -> bool {
        self.config.own_namespace(namespace).is_some()
    }

    /// Whether it was seen to lack this namespace.
    pub fn lacks(&self, namespace: &str) -> bool {
        !self.may_serve(namespace)
            || !self.of_other_namespaces().is_unread() && self.namespace(namespace).is_none()
    }

    fn of_other_namespaces(&self) -> &Knowledge {
        self.other_namespaces.as_ref().unwrap_or(&self.layout)
    }

    /// `None` if it may not serve the namespace.
    pub(super) fn functions_in(&self, namespace: &str) -> Option<&Knowledge> {
        let known = self.namespace(namespace).map(|state| &state.functions);
        self.may_serve(namespace).then(|| known.unwrap_or(self.of_other_namespaces()))
    }

    pub(super) fn secrets_in(&self, namespace: &str) -> Option<&Knowledge> {
        let known = self.namespace(namespace).map(|state| &state.secrets);
        self.may_serve(namespace).then(|| known.unwrap_or(self.of_other_namespaces()))
    }

    /// Whether `usage` may leave out a whole namespace, where a limit makes that matter.
    pub fn has_unknown_room(&self) -> bool {
        let is_limited = self.config.max_functions.is_some() || self.config.max_memory.is_some();
        is_limited && self.namespaces.values().any(|state| state.functions.is_unread())
    }
}

/// The state of every backend, by name. Editing a clone leaves the original as it was.
#[derive(Clone, Debug, Default)]
pub struct BackendStates(OrdMap<BackendName, Arc<BackendState>>);

impl BackendStates {
    pub fn get(&self, backend: &str) -> Option<&BackendState> {
        self.0.get(backend).map(Arc::as_ref)
    }

    /// Whether neither has been edited since one was cloned from the other.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }

    pub fn shared(&self, backend: &str) -> Option<Arc<BackendState>> {
        self.0.get(backend).cloned()
    }

    pub fn get_mut(&mut self, backend: &str) -> Option<&mut BackendState> {
        self.0.get_mut(backend).map(Arc::make_mut)
    }

    /// In the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &BackendState> {
        self.0.values().map(Arc::as_ref)
    }

    /// A backend that has not said what it is counts as having a gateway.
    pub fn has_gateway(&self, backend: &str) -> bool {
        self.get(backend)
            .and_then(|backend| backend.platform.as_ref())
            .is_none_or(|platform| platform.has_gateway)
    }

    pub fn is_federator(&self, backend: &str) -> bool {
        self.get(backend).is_some_and(|backend| backend.provider() == Some(Provider::Federator))
    }

    /// A backend that has not said what it is gets those of faas-netes.
    pub fn capabilities(&self, backend: &str) -> Capabilities {
        let provider = self.get(backend).and_then(BackendState::provider);
        provider.map(Provider::capabilities).unwrap_or_default()
    }
}

impl FromIterator<BackendState> for BackendStates {
    fn from_iter<I: IntoIterator<Item = BackendState>>(backends: I) -> Self {
        Self(
            backends
                .into_iter()
                .map(|backend| (backend.name().clone(), Arc::new(backend)))
                .collect(),
        )
    }
}
