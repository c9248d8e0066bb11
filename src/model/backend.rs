//! What is known of each backend as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::{BackendNamespace, Layout};
use crate::config::{self, BackendName, Namespaces};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Platform {
    /// Whether a gateway stands in front of the provider.
    pub has_gateway: bool,
    pub provider: Provider,
    /// What the provider calls itself.
    pub name: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Netes,
    Faasd,
    Other,
}

#[derive(Clone, Debug)]
pub struct BackendState {
    pub config: Arc<config::BackendConfig>,
    pub platform: Option<Platform>,
    /// Whether a read has ended, in any way.
    pub tried: bool,
    /// Why nothing can be said of it now.
    pub silence: Option<Arc<str>>,
    /// When it, or one of its namespaces, last failed to answer.
    pub last_silent: Option<Instant>,
    /// By public name. `None` until they have been read.
    pub namespaces: Option<BTreeMap<Arc<str>, NamespaceState>>,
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
    pub own_name: Option<Arc<str>>,
    /// Whether a read has ended, in any way.
    pub was_tried: bool,
    pub was_read: bool,
    pub silence: Option<Arc<str>>,
    pub stores_secrets: bool,
}

const NOT_READ: &str = "it has not been read yet";

impl NamespaceState {
    pub fn unread(own_name: Option<Arc<str>>) -> Self {
        let silence = Some(NOT_READ.into());
        Self { own_name, was_tried: false, was_read: false, silence, stores_secrets: false }
    }
}

impl BackendState {
    pub fn new(config: Arc<config::BackendConfig>) -> Self {
        Self {
            config,
            platform: None,
            tried: false,
            silence: Some(NOT_READ.into()),
            last_silent: None,
            namespaces: None,
            usage: Usage::default(),
        }
    }

    /// Takes new settings, and keeps what is known as far as it still applies.
    pub fn reconfigure(&mut self, config: Arc<config::BackendConfig>) {
        if self.config.url != config.url || self.config.tls != config.tls {
            self.tried = false;
            self.silence = Some(NOT_READ.into());
        }
        if let Some(namespaces) =
            self.namespaces.as_mut().filter(|_| self.config.namespaces != config.namespaces)
        {
            namespaces.retain(|public, state| {
                let own = config.own_namespace(public);
                own.is_some() && (state.own_name.is_none() || state.own_name.as_deref() == own)
            });
            if let Namespaces::Only(names) = &config.namespaces {
                for (public, own) in names {
                    namespaces
                        .entry(public.clone())
                        .or_insert_with(|| NamespaceState::unread(Some(own.clone())));
                }
            }
        }
        self.config = config;
    }

    pub fn has_layout(&self, layout: &Layout) -> bool {
        let own = |namespaces: &BTreeMap<Arc<str>, NamespaceState>| {
            namespaces.iter().map(|(name, state)| (name, &state.own_name)).eq(&layout.0)
        };
        self.namespaces.as_ref().is_some_and(own)
    }

    /// Whether it is known to be of the kind that has none.
    pub fn has_no_namespaces(&self) -> bool {
        self.namespaces.iter().flat_map(BTreeMap::values).any(|state| state.own_name.is_none())
    }

    pub fn name(&self) -> &BackendName {
        &self.config.name
    }

    pub fn provider(&self) -> Option<Provider> {
        self.platform.as_ref().map(|platform| platform.provider)
    }

    pub fn namespace(&self, namespace: &str) -> Option<&NamespaceState> {
        self.namespaces.as_ref()?.get(namespace)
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
            || self.namespaces.is_some() && self.namespace(namespace).is_none()
    }

    /// Why it cannot say what it holds in this namespace, if it cannot.
    pub fn silence_in(&self, namespace: &str) -> Option<&Arc<str>> {
        let of_space = || self.namespace(namespace)?.silence.as_ref();
        self.silence.as_ref().or_else(of_space).filter(|_| self.may_serve(namespace))
    }

    /// Why it, or one of its namespaces, cannot be listed.
    pub fn any_silence(&self) -> Option<&Arc<str>> {
        let tried =
            self.namespaces.iter().flat_map(BTreeMap::values).filter(|state| state.was_tried);
        self.silence.iter().chain(tried.flat_map(|state| &state.silence)).next()
    }

    /// Whether it could hold functions here that this federator has never seen.
    pub fn is_unread(&self, namespace: &str) -> bool {
        !self.lacks(namespace) && self.namespace(namespace).is_none_or(|state| !state.was_read)
    }
}

#[derive(Clone, Debug, Default)]
pub struct BackendStates(BTreeMap<BackendName, Arc<BackendState>>);

impl BackendStates {
    pub fn get(&self, backend: &str) -> Option<&BackendState> {
        self.0.get(backend).map(Arc::as_ref)
    }

    pub fn get_mut(&mut self, backend: &str) -> Option<&mut BackendState> {
        self.0.get_mut(backend).map(Arc::make_mut)
    }

    /// In the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &BackendState> {
        self.0.values().map(Arc::as_ref)
    }

    pub fn has_gateway(&self, backend: &str) -> bool {
        self.get(backend)
            .and_then(|backend| backend.platform.as_ref())
            .is_none_or(|platform| platform.has_gateway)
    }

    pub fn is_faasd(&self, backend: &str) -> bool {
        self.get(backend).is_some_and(|backend| backend.provider() == Some(Provider::Faasd))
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
