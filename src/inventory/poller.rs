//! Reads one backend: every `sync.interval`, and whenever someone asks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::View;
use super::cache::ReadTime;
use super::coalescer::{ReadCoalescer, ReadScope};
use super::decode::Decoder;
use super::index::FunctionIndex;
use super::store::Store;
use crate::backend::{Backend, BackendError, Client};
use crate::model::{BackendNamespace, Instance, Layout, Platform, Provider, Readiness};
use crate::openfaas::refusal::Refusal;

/// How many namespaces of one backend are read at once.
const CONCURRENT_READS: usize = 4;
/// How soon a namespace is read again while a new copy in it starts, and for how long.
const EAGER_INTERVAL: Duration = Duration::from_millis(500);
const EAGER_MILLIS: u64 = 120_000;
const PLATFORM_LIFETIME: Duration = Duration::from_secs(60);

pub struct Poller {
    pub backend: Arc<Backend>,
    pub reads: ReadCoalescer,
    pub stop: CancellationToken,
}

pub struct PollLoop {
    store: Arc<Store>,
    poller: Arc<Poller>,
    platform: Option<(Platform, Instant)>,
    decoders: BTreeMap<Arc<str>, Decoder>,
    /// Namespaces that it lists, but will not let us read.
    forbidden: BTreeSet<Arc<str>>,
}

impl PollLoop {
    pub fn new(store: Arc<Store>, poller: Arc<Poller>) -> Self {
        Self {
            store,
            poller,
            platform: None,
            decoders: BTreeMap::new(),
            forbidden: BTreeSet::new(),
        }
    }

    pub async fn run(mut self) {
        let poller = self.poller.clone();
        let (reads, health) = (&poller.reads, &poller.backend.health);
        let (mut last_full, mut starting) = (Instant::now(), BTreeSet::new());
        loop {
            let interval = self.store.current().config().sync.interval;
            let eager = Instant::now() + EAGER_INTERVAL;
            let own_ask = tokio::select! {
                biased;
                // First, so that a stream of narrow asks cannot put off the full read.
                () = sleep_until(last_full + interval) => ReadScope::All,
                () = reads.requested() => ReadScope::NAMES_ONLY,
                () = health.turned.notified() => ReadScope::All,
                () = sleep_until(eager), if !starting.is_empty() => ReadScope::Some(starting),
            };
            reads.request(&own_ask);
            let (scope, round) = reads.begin();
            let result = self.round_or_outage(&scope).await;
            if scope == ReadScope::All {
                last_full = Instant::now();
            }
            self.conclude(result.err());
            reads.end(round);
            starting = self.starting();
        }
    }

    /// A read across a cut link would hang for `timeouts.control`. The probes know sooner.
    async fn round_or_outage(&mut self, scope: &ReadScope) -> Result<(), String> {
        let backend = self.poller.backend.clone();
        loop {
            tokio::select! {
                biased;
                result = self.round(scope) => return result.map_err(|error| error.to_string()),
                () = backend.health.turned.notified() => backend.health.outage().map_or(Ok(()), Err)?,
            }
        }
    }

    async fn round(&mut self, scope: &ReadScope) -> Result<(), BackendError> {
        let client = self.poller.backend.client();
        let (platform, detected) = match self
            .platform
            .take()
            .filter(|(_, detected)| detected.elapsed() < PLATFORM_LIFETIME)
        {
            Some(known) => known,
            None => (client.platform().await?, Instant::now()),
        };
        let listed = client.namespaces().await?;

        let view = self.store.current();
        let Some(backend) = view.snapshot.backends.get(&client.config.name) else { return Ok(()) };
        if listed.is_none() && !backend.has_no_namespaces() {
            // An ingress that has lost its route answers 404 to this too, and that is an outage.
            client.unscoped_functions().await?;
        }
        self.platform = Some((platform.clone(), detected));
        let layout =
            Layout::of(&backend.config, &view.config().default_namespace, listed.as_deref())
                .ok_or_else(|| {
                    BackendError::InvalidResponse(format!(
                        "it lists over {} namespaces",
                        Layout::MAX_NAMESPACES
                    ))
                })?;
        self.forbidden.retain(|name| layout.0.contains_key(name));
        self.decoders.retain(|name, _| layout.0.contains_key(name));
        // After a silence nothing of it is known, whatever was asked for.
        let is_due = |name: &Arc<str>| {
            scope.has(name)
                || backend.silence.is_some()
                || backend.is_unread(name)
                || backend.lacks(name) && !self.forbidden.contains(name)
        };
        let due: Vec<BackendNamespace> =
            layout.locations(backend.name()).filter(|at| is_due(&at.namespace)).collect();
        let served = Layout(
            layout.0.into_iter().filter(|(name, _)| !self.forbidden.contains(name)).collect(),
        );
        if backend.platform.as_ref() != Some(&platform) || !backend.has_layout(&served) {
            self.edit(|index| index.set_layout(backend.name(), platform.clone(), &served));
        }

        let reads: Vec<_> = due.into_iter().map(|at| self.decoder(at, &view)).collect();
        let reads =
            reads.into_iter().map(|decoder| self.read(&client, &view, platform.provider, decoder));
        let outcomes: Vec<(Decoder, bool)> = futures_util::stream::iter(reads.collect::<Vec<_>>())
            .buffer_unordered(CONCURRENT_READS)
            .collect()
            .await;
        for (decoder, is_forbidden) in outcomes {
            let name = decoder.location.namespace.clone();
            match is_forbidden {
                true => self.forbidden.insert(name.clone()),
                false => self.forbidden.remove(&name),
            };
            self.decoders.insert(name, decoder);
        }
        Ok(())
    }

    fn decoder(&mut self, at: BackendNamespace, view: &View) -> Decoder {
        let known = self.decoders.remove(&at.namespace);
        let is_valid =
            |decoder: &Decoder| decoder.location == at && Arc::ptr_eq(&decoder.keys, &view.keys);
        known.filter(is_valid).unwrap_or_else(|| Decoder::new(at, view.keys.clone()))
    }

    /// Reads one namespace into the index. Also returns whether it is forbidden.
    async fn read(
        &self,
        client: &Client,
        view: &View,
        provider: Provider,
        mut decoder: Decoder,
    ) -> (Decoder, bool) {
        let moment = ReadTime { started: Instant::now(), interval: view.config().sync.interval };
        let at = decoder.location.clone();
        let read = async {
            let listing = decoder.functions(&client.functions(&at).await?, provider)?;
            // Functions come first: a removal writes its tombstone before it deletes.
            let needs_secrets = !view.keys.is_empty()
                || listing.values().any(|instance| !instance.secrets.is_empty());
            let secrets = if needs_secrets { client.secrets(&at).await } else { Ok(None) };
            match secrets {
                Err(error) if error.is_outage() => Err(error),
                secrets => {
                    Ok((listing, secrets.map(|names| names.map(|names| decoder.secrets(names)))))
                }
            }
        };
        let result = read.await;
        let is_forbidden =
            result.as_ref().is_err_and(|error| error.refusal() == Some(Refusal::Namespace));
        let was_forbidden = self.forbidden.contains(&at.namespace);
        match result {
            Ok((listing, secrets)) => self.edit(|index| {
                index.set_listing(&at, listing, moment);
                // Secrets that cannot be read stay as last seen. The functions are still good.
                if let Ok(secrets) = secrets {
                    index.set_secrets(&at, secrets, moment);
                }
            }),
            Err(_) if is_forbidden && was_forbidden => {}
            Err(_) if is_forbidden => self.edit(|index| index.remove_namespace(&at)),
            Err(error) => self.edit(|index| {
                index.silence(&at, error.in_public_terms(&at).to_string().into(), Instant::now())
            }),
        }
        (decoder, is_forbidden)
    }

    fn conclude(&mut self, failure: Option<String>) {
        let name = &self.poller.backend.name;
        let view = self.store.current();
        let Some(backend) = view.snapshot.backends.get(name) else { return };
        match (&failure, backend.tried && backend.silence.is_some()) {
            (None, false) if backend.tried => return,
            (None, _) => tracing::info!(backend = &**name, "backend answers listings"),
            (Some(cause), false) => {
                tracing::warn!(backend = &**name, cause, "backend cannot be listed")
            }
            (Some(_), true) => {}
        }
        self.edit(|index| {
            if let Some(backend) = index.backends.get_mut(name) {
                // Its silence lasted until now, whichever way this round went.
                backend.last_silent = backend
                    .last_silent
                    .max((backend.tried || failure.is_some()).then(Instant::now));
                (backend.tried, backend.silence) = (true, failure.map(Into::into));
            }
        });
    }

    /// The namespaces where a copy that was written lately is still starting.
    fn starting(&self) -> BTreeSet<Arc<str>> {
        let since = (self.store.clock)().saturating_sub(EAGER_MILLIS);
        let is_awaited = |instance: &Arc<Instance>| {
            instance.readiness() == Readiness::Starting
                && instance.generation().is_some_and(|generation| generation.millis > since)
        };
        let awaiting =
            self.decoders.iter().filter(|(_, decoder)| decoder.last().values().any(is_awaited));
        awaiting.map(|(name, _)| name.clone()).collect()
    }

    fn edit(&self, change: impl FnOnce(&mut FunctionIndex)) {
        self.store.edit(|index| {
            // A reload may have replaced this backend while it was being read.
            if !self.poller.stop.is_cancelled() {
                change(index);
            }
        });
    }
}
