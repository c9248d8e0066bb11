//! One downstream installation: its control client, its dialect, its connections and its health.
//!
//! A [`Backend`] ties three parts together. `connect` opens the connections for all of them.
//!
//! **Control requests.** `client` speaks the `/system/` API, with `deploy` and `secrets` for the
//! writes whose dialects differ. Requests go through a `transport`, which is `http` outside the
//! simulation. `token` logs in by OIDC, `deadline` stops a late write, and `error` says what
//! went wrong.
//!
//! **Calls.** Each worker has a `pool` of connections, and each call holds a `lease` on one. A
//! `connection` speaks HTTP/1, and has a `driver`, or is `multiplexed` by HTTP/2. `message` has what
//! those two have in common.
//! `idle_limit` learns how long the backend keeps an idle connection, and `warm` keeps one ready.
//!
//! **Health.** `health` gathers what each `probe` and call shows of the backend, and holds a `record`
//! for each of its copies and for its queue. Both eject through a `breaker`. `function_check` asks
//! one copy whether it answers.

mod breaker;
mod client;
mod connect;
mod connection;
mod deadline;
mod deploy;
mod driver;
mod error;
mod function_check;
mod health;
mod http;
mod idle_limit;
mod lease;
mod message;
mod multiplexed;
mod pool;
mod probe;
mod record;
mod secrets;
mod token;
mod transport;
mod warm;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use arc_swap::ArcSwap;

pub use self::http::over_http;
pub use client::{Client, Listed};
pub use connect::Dialer;
pub use deadline::Deadline;
pub use deploy::WriteMode;
pub use error::BackendError;
pub use health::{Health, HealthState, Lane};
pub use lease::{Lease, SendError};
pub use pool::{Need, Pool};
pub use probe::probe;
pub use record::Sign;
pub use transport::Transport;
pub use transport::{ByteStream, Connector, SENDER, direct_client, read_within};
#[cfg(test)]
pub use transport::{ControlReply, ControlRequest};
pub use warm::Warmer;

use self::idle_limit::IdleLimit;
use crate::config::{self, BackendName, Config};
use crate::model::Provider;

/// A backend's live state, which outlasts reloads that leave its address alone.
pub struct Backend {
    pub name: BackendName,
    /// The path of its URL, without a trailing slash.
    pub prefix: Box<str>,
    pub health: Health,
    pub idle_limit: IdleLimit,
    /// The calls that have waited for a new connection.
    cold_calls: AtomicU64,
    dialer: Arc<Dialer>,
    client: ArcSwap<Client>,
    /// With connections of its own, which no other work can hold up.
    probe_transport: Arc<dyn Transport>,
    /// Shared by the workers, so that `max_inflight` is exact.
    inflight: AtomicU32,
    /// As its last listing found. Probes and calls ask here, without a snapshot.
    is_federator: AtomicBool,
    /// Whether an answer has borne a gateway's mark. From then on, one without it is the edge's.
    marks_answers: AtomicBool,
}

impl Backend {
    /// `connector` gives its control requests one transport, and its probes another.
    pub fn new(
        settings: &Arc<config::BackendConfig>,
        config: &Config,
        connector: &Connector,
    ) -> Self {
        let dialer = Dialer::new(settings);
        let client = Client::new(settings.clone(), config, connector(&dialer));
        Self {
            name: settings.name.clone(),
            prefix: settings.url.path().trim_end_matches('/').into(),
            health: Health::default(),
            idle_limit: IdleLimit::default(),
            cold_calls: AtomicU64::new(0),
            inflight: AtomicU32::new(0),
            is_federator: AtomicBool::new(false),
            marks_answers: AtomicBool::new(false),
            client: ArcSwap::from_pointee(client),
            probe_transport: connector(&dialer),
            dialer,
        }
    }

    pub fn client(&self) -> Arc<Client> {
        self.client.load_full()
    }

    /// Whether its connections and health still apply under these settings.
    pub fn is_at(&self, settings: &config::BackendConfig) -> bool {
        self.client.load().config.is_reached_like(settings)
    }

    pub fn is_federator(&self) -> bool {
        self.is_federator.load(Ordering::Relaxed)
    }

    pub fn marks_answers(&self) -> bool {
        self.marks_answers.load(Ordering::Relaxed)
    }

    pub fn saw_marked_answer(&self) {
        self.marks_answers.store(true, Ordering::Relaxed);
    }

    pub fn set_provider(&self, provider: Provider) {
        self.is_federator.store(provider == Provider::Federator, Ordering::Relaxed);
    }

    pub fn reconfigure(&self, settings: &Arc<config::BackendConfig>, config: &Config) {
        self.client.store(Arc::new(self.client.load().with(settings.clone(), config)));
    }

    pub fn inflight(&self) -> u32 {
        self.inflight.load(Ordering::Relaxed)
    }

    pub fn cold_calls(&self) -> u64 {
        self.cold_calls.load(Ordering::Relaxed)
    }

    fn count_cold_call(&self) {
        self.cold_calls.fetch_add(1, Ordering::Relaxed);
    }

    fn admit(&self, max: Option<u32>) -> bool {
        let within = |count: u32| (count < max.unwrap_or(u32::MAX)).then(|| count + 1);
        self.inflight.try_update(Ordering::Relaxed, Ordering::Relaxed, within).is_ok()
    }

    fn release(&self) {
        self.inflight.fetch_sub(1, Ordering::Relaxed);
    }
}
