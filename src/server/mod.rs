//! Wiring, listeners, workers, reloads and shutdown.
//!
//! [`Server::start`] wires up the `control_plane`, starts the workers with a shared `context`, and
//! opens the main and the `admin` listener, or fails with an `error`. Then, for each connection:
//!
//! 1. `accept` takes it, and hands it with a `permit` to the emptiest `worker`.
//! 2. `connection` does any `tls` handshake, and speaks HTTP/1 or HTTP/2 over a `socket`.
//! 3. `route` sends each request to `invoke` or to the API, unless `head` has found it ambiguous.
//! 4. The worker's sweep reads the connection's `activity`, and has it rest or end if it is idle or stuck.
//! 5. A connection that closes under an upload will `linger`, so that its answer is not lost.
//!
//! Queued calls are delivered on the `queue_thread`.

mod accept;
mod activity;
mod admin;
mod connection;
mod context;
mod control_plane;
mod error;
mod head;
mod linger;
mod permit;
mod queue_thread;
mod route;
mod socket;
mod tls;
mod worker;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::activity::ClientTimeouts;
use self::context::WorkerContext;
pub use self::control_plane::ConfigSource;
use self::control_plane::ControlPlane;
pub use self::error::ServerError;
pub use self::tls::Identity;
use self::worker::Worker;
use crate::api::{ApiService, ApiSettings, Mode};
use crate::invoke::{Activator, InvokeContext};
use crate::telemetry::Traces;

/// The settings that last for the life of the process, unlike those in the routing file.
pub struct ServerOptions {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub workers: NonZeroUsize,
    pub api: ApiSettings,
    /// The listener's certificate. Without one, it speaks plain HTTP.
    pub identity: Option<Identity>,
    pub traces: Option<Traces>,
    pub logs_access: bool,
    pub timeouts: ClientTimeouts,
    pub max_connections: NonZeroUsize,
}

/// A running federator: its control plane, its two listeners and its workers. [`Self::start`] makes
/// one, and [`Self::shut_down`] ends it gracefully.
pub struct Server {
    pub url: String,
    pub admin_url: String,
    pub control: ControlPlane,

    /// Cancelled to close the listener, and each connection once its calls have ended.
    closing: CancellationToken,
    workers: TaskTracker,
}

impl Server {
    /// Starts a federator. The current runtime does the control work, and calls get threads of
    /// their own.
    pub fn start(source: ConfigSource, options: ServerOptions) -> Result<Self, ServerError> {
        let control = ControlPlane::start(source, options.api)?;
        let api = control.api.clone();
        let tls = options.identity.map(tls::Certificates::watch).transpose()?;
        let (listener, address) = accept::bind(options.listen)?;
        let (admin_listener, admin_address) = accept::bind(options.admin_listen)?;
        let server = Self {
            url: format!("{}://{address}", if tls.is_some() { "https" } else { "http" }),
            admin_url: format!("http://{admin_address}"),
            control,
            closing: CancellationToken::new(),
            workers: TaskTracker::new(),
        };

        let context = Arc::new(WorkerContext {
            invoke: Arc::new(InvokeContext {
                inventory: api.inventory.clone(),
                counters: api.counters.clone(),
                trials: api.rollouts.trials.clone(),
                activator: Activator::new(api.inventory.clone()),
                logins: api.logins.clone(),
                queue: api.queue.clone(),
                control: tokio::runtime::Handle::current(),
                limiter: Default::default(),
                pickers: Default::default(),
                near: api.settings.near.clone(),
                traces: options.traces,
                logs_access: options.logs_access,
                is_provider: api.settings.mode == Mode::Provider,
                workers: options.workers.get(),
            }),
            api: ApiService::new(api.clone()),
            tls,
            timeouts: options.timeouts,
            closing: server.closing.clone(),
        });
        let start = |index| Worker::start(index, context.clone(), server.workers.token());
        let workers: io::Result<Arc<[Worker]>> = (0..options.workers.get()).map(start).collect();
        let workers = workers.map_err(ServerError::Thread)?;
        queue_thread::start(context.invoke.clone(), server.closing.clone(), server.workers.token())
            .map_err(ServerError::Thread)?;
        accept::start(listener, workers.clone(), options.max_connections, server.closing.clone())
            .map_err(ServerError::Thread)?;
        let admin = admin::Admin { api, workers };
        admin
            .start(admin_listener, options.timeouts.head)
            .map_err(|error| ServerError::Listen(admin_address, error))?;
        Ok(server)
    }

    /// Goes on taking calls for `delay`, while load balancers notice that the federator is leaving.
    /// Then closes the listener, and waits up to `limit` for the calls and writes that still run.
    pub async fn shut_down(&self, delay: Duration, limit: Duration) {
        self.control.api.leaving.cancel();
        sleep(delay).await;
        self.closing.cancel();
        self.control.api.closing.cancel();
        self.workers.close();
        let finishing = async {
            self.workers.wait().await;
            self.control.api.writer.finish().await;
        };
        if timeout(limit, finishing).await.is_err() {
            tracing::warn!("the shutdown timeout has passed, so what still runs is cut");
        }
    }
}
