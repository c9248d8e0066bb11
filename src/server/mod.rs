//! Listeners, TLS, workers and shutdown.

mod accept;
mod activity;
mod admin;
mod connection;
mod head;
mod route;
mod socket;
mod tls;
mod worker;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::tls::{Identity, TlsError};
use self::worker::Worker;
use crate::config::Config;
use crate::control::{Control, Settings, StartError};
use crate::invoke::{self, Waker};
use crate::telemetry::Traces;

pub enum Source {
    /// Watched for changes.
    File(PathBuf),
    Fixed(Box<Config>),
}

pub struct Options {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub workers: NonZeroUsize,
    pub control: Settings,
    pub identity: Option<Identity>,
    pub traces: Option<Traces>,
    pub logs_access: bool,
    pub header_timeout: Duration,
    pub max_connections: NonZeroUsize,
}

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Control(#[from] StartError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

pub struct Server {
    pub url: String,
    pub admin_url: String,
    pub control: Arc<Control>,
    /// Fails `/readyz`.
    leaving: CancellationToken,
    /// Closes the listener, and each connection after its calls.
    closing: CancellationToken,
    workers: TaskTracker,
}

impl Server {
    /// The runtime that this is called on does the control work. Calls get threads of their own.
    pub fn start(source: Source, options: Options) -> Result<Self, ServerError> {
        let control = match source {
            Source::File(path) => Control::watching(&path, options.control)?,
            Source::Fixed(config) => Control::start(*config, options.control)?,
        };
        let tls = options.identity.map(tls::Certificates::watch).transpose()?;
        let (listener, address) = accept::bind(options.listen)?;
        let (admin_listener, admin_address) = accept::bind(options.admin_listen)?;
        let server = Self {
            url: format!("{}://{address}", if tls.is_some() { "https" } else { "http" }),
            admin_url: format!("http://{admin_address}"),
            control: control.clone(),
            leaving: CancellationToken::new(),
            closing: CancellationToken::new(),
            workers: TaskTracker::new(),
        };

        let shared = Arc::new(worker::Shared {
            invoke: Arc::new(invoke::Shared {
                inventory: control.inventory.clone(),
                tallies: control.tallies.clone(),
                waker: Waker::new(control.inventory.clone()),
                near: control.settings.near.clone(),
                traces: options.traces,
                logs_access: options.logs_access,
                workers: options.workers.get(),
            }),
            control: control.clone(),
            tls,
            header_timeout: options.header_timeout,
            closing: server.closing.clone(),
        });
        let start = |index| Worker::start(index, shared.clone(), server.workers.token());
        let workers: io::Result<Arc<[Worker]>> = (0..options.workers.get()).map(start).collect();
        let workers = workers.map_err(ServerError::Thread)?;
        accept::start(listener, workers.clone(), options.max_connections, server.closing.clone())
            .map_err(ServerError::Thread)?;
        let admin = admin::Admin { control, workers, leaving: server.leaving.clone() };
        admin
            .start(admin_listener, options.header_timeout)
            .map_err(|error| ServerError::Listen(admin_address, error))?;
        Ok(server)
    }

    /// Takes calls for `delay` more, while balancers notice. Then finishes them, within `limit`.
    pub async fn shut_down(&self, delay: Duration, limit: Duration) {
        self.leaving.cancel();
        sleep(delay).await;
        self.closing.cancel();
        self.control.end_streams();
        self.workers.close();
        let finishing = async {
            self.workers.wait().await;
            self.control.finish().await;
        };
        if timeout(limit, finishing).await.is_err() {
            tracing::warn!("the shutdown timeout has passed, so what still runs is cut");
        }
    }
}
