//! Reads one backend: which namespaces it serves, and then each of them, every `sync.interval`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::coalescer::{ReadCoalescer, Round};
use super::namespace_reader::{NamespaceReader, Priority};
use super::source::Source;
use crate::backend::{BackendError, Client, Listed};
use crate::model::{BackendNamespace, Layout, Platform, Provider};

const PLATFORM_LIFETIME: Duration = Duration::from_secs(60);

/// Reads one backend's kind and namespaces, and keeps a reader for each namespace. A reload keeps
/// the poller, unless the backend is reached differently or has left the routing file.
pub struct Poller {
    pub source: Arc<Source>,
    layout_rounds: ReadCoalescer<()>,
    /// What the backend is, and when that was read.
    platform: Mutex<Option<(Platform, Instant)>>,
    readers: Mutex<BTreeMap<Arc<str>, Arc<NamespaceReader>>>,
}

impl Poller {
    pub fn new(source: Source) -> Self {
        Self {
            source: Arc::new(source),
            layout_rounds: ReadCoalescer::new(),
            platform: Mutex::default(),
            readers: Mutex::default(),
        }
    }

    /// It waits for no namespace, so one that hangs delays no other.
    pub async fn run(self: Arc<Self>) {
        loop {
            let turned = self.source.backend.health.turned.notified();
            self.poll().await;
            tokio::select! {
                biased;
                () = sleep(self.source.store.current().config().sync.interval) => {}
                () = turned => {}
            }
        }
    }

    pub async fn poll(self: &Arc<Self>) {
        self.read_layout().await;
        for reader in self.readers().iter().filter(|reader| !reader.is_running()) {
            reader.request(Priority::Background);
        }
    }

    /// Ends with a read of its namespaces' names that began no sooner than now.
    pub async fn read_layout(self: &Arc<Self>) {
        self.layout_rounds.wait(self.request_layout()).await;
    }

    /// One for each namespace that it serves or lists. None while that is not known.
    pub fn readers(&self) -> Vec<Arc<NamespaceReader>> {
        let Some(state) = self.source.state().filter(|state| state.layout.is_current()) else {
            return Vec::new();
        };
        let mut names = self.source.listed.lock().clone();
        names.extend(state.namespaces.keys().cloned());
        self.readers.lock().retain(|name, reader| names.contains(name) || reader.is_running());
        names.iter().filter_map(|name| self.reader(name)).collect()
    }

    /// `None` if the backend cannot have this namespace, listed or not.
    pub fn reader(&self, namespace: &Arc<str>) -> Option<Arc<NamespaceReader>> {
        let state = self.source.state()?;
        let unlisted = || {
            if state.has_no_namespaces() {
                return None;
            }
            let own_name = state.config.own_namespace(namespace)?;
            let backend = state.name().clone();
            Some(BackendNamespace {
                backend,
                namespace: namespace.clone(),
                own_namespace: Some(own_name.into()),
            })
        };
        let at = state.location(namespace).or_else(unlisted)?;
        let mut readers = self.readers.lock();
        if let Some(reader) = readers.get(namespace).filter(|reader| reader.at == at) {
            return Some(reader.clone());
        }
        let reader = Arc::new(NamespaceReader::new(self.source.clone(), at));
        readers.insert(namespace.clone(), reader.clone());
        Some(reader)
    }

    fn request_layout(self: &Arc<Self>) -> Round {
        self.layout_rounds.request(|| {
            let poller = self.clone();
            self.source.tasks.spawn(async move {
                while poller.layout_rounds.is_requested() {
                    poller.layout_rounds.run_round(poller.layout_round()).await;
                }
            });
        })
    }

    async fn layout_round(&self) {
        let source = &self.source;
        let backend = &*source.backend.name;
        let result = source.timed_round(|| self.list_namespaces()).await;
        let Some(before) = source.state() else { return };
        match result {
            Ok((platform, Listed { value: layout, knowledge })) => {
                if !before.layout.is_current() {
                    tracing::info!(backend, "backend answers listings");
                }
                *source.listed.lock() = layout.0.keys().cloned().collect();
                source.forbidden.lock().retain(|name| layout.0.contains_key(name));
                let forbidden = source.forbidden.lock().clone();
                source.edit(|index| {
                    index.set_other_namespaces(backend, &knowledge);
                    index.set_layout(backend, platform, &layout, &forbidden);
                });
                self.read_the_new(before.layout.is_current());
            }
            Err(error) => {
                let cause = error.to_string();
                if before.layout.is_current() || !before.was_tried {
                    tracing::warn!(backend, cause, "backend cannot be listed");
                }
                *self.platform.lock() = None;
                source.edit(|index| index.doubt_backend(backend, &cause.into()));
            }
        }
    }

    /// Has the namespaces read that have not been tried yet. After a silence, all are read again.
    fn read_the_new(&self, was_current: bool) {
        let Some(state) = self.source.state() else { return };
        let new = state.namespaces.iter().filter(|(_, known)| !was_current || !known.was_tried);
        for reader in new.filter_map(|(name, _)| self.reader(name)) {
            if !was_current || !reader.is_running() {
                reader.request(Priority::Background);
            }
        }
    }

    /// An inner federator that leads back here would show us our own functions, so it is not read.
    async fn read_federation(
        &self,
        client: &Client,
        provider: Provider,
    ) -> Result<(), BackendError> {
        let name = &self.source.backend.name;
        self.source.backend.set_provider(provider);
        let mut inner =
            if provider == Provider::Federator { client.federation().await? } else { None };
        let own_hash = self.source.store.current().config().hash.clone();
        let way_back = inner.as_mut().and_then(|inner| inner.trim(&own_hash));
        self.source.edit(|index| index.set_inner(name, inner, way_back.is_some()));
        match way_back {
            Some(path) => Err(BackendError::Loop(
                format!(
                    "it makes a loop: {name}{path} is this federation again, or is nested too deep"
                )
                .into(),
            )),
            None => Ok(()),
        }
    }

    async fn list_namespaces(&self) -> Result<(Platform, Listed<Layout>), BackendError> {
        let client = self.source.backend.client();
        let known = self.platform.lock().clone().filter(|(_, at)| at.elapsed() < PLATFORM_LIFETIME);
        let platform = async {
            let platform = match known {
                Some(known) => known,
                None => (client.platform().await?, Instant::now()),
            };
            self.read_federation(&client, platform.0.provider).await.map(|()| platform)
        };
        let (platform, listed) = tokio::join!(biased; platform, client.namespaces());
        let (platform, Listed { value: listed, knowledge }) = (platform?, listed?);
        let has_namespaces = platform.0.provider == Provider::Federator;
        let listed = listed.or(has_namespaces.then(Vec::new));

        let state = self.source.state().ok_or(BackendError::Dropped)?;
        if listed.is_none() && !state.has_no_namespaces() {
            // An ingress that has lost its route answers 404 to this too, and that is an outage.
            client.unscoped_functions().await?;
        }
        *self.platform.lock() = Some(platform.clone());
        // One that has had namespaces and now lists none has listed short.
        let had_some = !state.namespaces.is_empty() && !state.has_no_namespaces();
        let listed = listed.or(had_some.then(Vec::new));
        let default = self.source.store.current().config().default_namespace.clone();
        let layout = Layout::of(&state.config, &default, listed.as_deref()).ok_or_else(|| {
            BackendError::InvalidResponse(format!(
                "it lists over {} namespaces",
                Layout::MAX_NAMESPACES
            ))
        })?;
        Ok((platform.0, Listed { value: layout, knowledge }))
    }
}
