//! What is known of each backend as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::{Layout, Location};
use crate::config::{self, BackendName, Namespaces};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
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
pub struct Site {
    pub config: Arc<config::Backend>,
    pub kind: Option<Kind>,
    /// Whether a read has ended, in any way.
    pub tried: bool,
    /// Why nothing can be said of it now.
    pub silence: Option<Arc<str>>,
    /// When it, or one of its namespaces, last failed to answer.
    pub last_silent: Option<Instant>,
    /// By public name. `None` until they have been read.
    pub spaces: Option<BTreeMap<Arc<str>, Space>>,
    pub functions: usize,
    pub memory: u64,
}

/// One namespace that a backend serves.
#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    pub own_name: Option<Arc<str>>,
    /// Whether a read has ended, in any way.
    pub was_tried: bool,
    pub was_read: bool,
    pub silence: Option<Arc<str>>,
    pub stores_secrets: bool,
}

const NOT_READ: &str = "it has not been read yet";

impl Space {
    pub fn unread(own_name: Option<Arc<str>>) -> Self {
        let silence = Some(NOT_READ.into());
        Self { own_name, was_tried: false, was_read: false, silence, stores_secrets: false }
    }
}

impl Site {
    pub fn new(config: Arc<config::Backend>) -> Self {
        Self {
            config,
            kind: None,
            tried: false,
            silence: Some(NOT_READ.into()),
            last_silent: None,
            spaces: None,
            functions: 0,
            memory: 0,
        }
    }

    /// Takes new settings, and keeps what is known as far as it still applies.
    pub fn reconfigure(&mut self, config: Arc<config::Backend>) {
        if self.config.url != config.url || self.config.tls != config.tls {
            (self.tried, self.silence) = (false, Some(NOT_READ.into()));
        }
        if let Some(spaces) =
            self.spaces.as_mut().filter(|_| self.config.namespaces != config.namespaces)
        {
            spaces.retain(|public, space| {
                let own = config.own_namespace(public);
                own.is_some() && (space.own_name.is_none() || space.own_name.as_deref() == own)
            });
            if let Namespaces::Only(names) = &config.namespaces {
                for (public, own) in names {
                    spaces
                        .entry(public.clone())
                        .or_insert_with(|| Space::unread(Some(own.clone())));
                }
            }
        }
        self.config = config;
    }

    pub fn has_layout(&self, layout: &Layout) -> bool {
        let own = |spaces: &BTreeMap<Arc<str>, Space>| {
            spaces.iter().map(|(name, space)| (name, &space.own_name)).eq(&layout.0)
        };
        self.spaces.as_ref().is_some_and(own)
    }

    /// Whether it is known to be of the kind that has none.
    pub fn has_no_namespaces(&self) -> bool {
        self.spaces.iter().flat_map(BTreeMap::values).any(|space| space.own_name.is_none())
    }

    pub fn name(&self) -> &BackendName {
        &self.config.name
    }

    pub fn provider(&self) -> Option<Provider> {
        self.kind.as_ref().map(|kind| kind.provider)
    }

    pub fn space(&self, namespace: &str) -> Option<&Space> {
        self.spaces.as_ref()?.get(namespace)
    }

    pub fn location(&self, namespace: &Arc<str>) -> Option<Location> {
        let own_namespace = self.space(namespace)?.own_name.clone();
        Some(Location { backend: self.name().clone(), namespace: namespace.clone(), own_namespace })
    }

    /// Whether the routing file lets it serve this namespace.
    pub fn may_serve(&self, namespace: &str) -> bool {
        self.config.own_namespace(namespace).is_some()
    }

    /// Whether it was seen to lack this namespace.
    pub fn lacks(&self, namespace: &str) -> bool {
        !self.may_serve(namespace) || self.spaces.is_some() && self.space(namespace).is_none()
    }

    /// Why it cannot say what it holds in this namespace, if it cannot.
    pub fn silence_in(&self, namespace: &str) -> Option<&Arc<str>> {
        let of_space = || self.space(namespace)?.silence.as_ref();
        self.silence.as_ref().or_else(of_space).filter(|_| self.may_serve(namespace))
    }

    /// Why it, or one of its namespaces, cannot be listed.
    pub fn any_silence(&self) -> Option<&Arc<str>> {
        let tried = self.spaces.iter().flat_map(BTreeMap::values).filter(|space| space.was_tried);
        self.silence.iter().chain(tried.flat_map(|space| &space.silence)).next()
    }

    /// Whether it could hold functions here that this federator has never seen.
    pub fn is_unread(&self, namespace: &str) -> bool {
        !self.lacks(namespace) && self.space(namespace).is_none_or(|space| !space.was_read)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sites(BTreeMap<BackendName, Arc<Site>>);

impl Sites {
    pub fn get(&self, backend: &str) -> Option<&Site> {
        self.0.get(backend).map(Arc::as_ref)
    }

    pub fn get_mut(&mut self, backend: &str) -> Option<&mut Site> {
        self.0.get_mut(backend).map(Arc::make_mut)
    }

    /// In the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &Site> {
        self.0.values().map(Arc::as_ref)
    }

    pub fn silence(&self, backend: &str, namespace: &str) -> Option<&Arc<str>> {
        self.get(backend)?.silence_in(namespace)
    }

    pub fn is_silent(&self, backend: &str, namespace: &str) -> bool {
        self.silence(backend, namespace).is_some()
    }

    /// Each of these is a possible holder of any function in the namespace.
    pub fn silent_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Site> {
        self.iter().filter(move |site| site.silence_in(namespace).is_some())
    }

    pub fn has_gateway(&self, backend: &str) -> bool {
        self.get(backend).and_then(|site| site.kind.as_ref()).is_none_or(|kind| kind.has_gateway)
    }

    pub fn is_faasd(&self, backend: &str) -> bool {
        self.get(backend).is_some_and(|site| site.provider() == Some(Provider::Faasd))
    }
}

impl FromIterator<Site> for Sites {
    fn from_iter<I: IntoIterator<Item = Site>>(sites: I) -> Self {
        Self(sites.into_iter().map(|site| (site.name().clone(), Arc::new(site))).collect())
    }
}
