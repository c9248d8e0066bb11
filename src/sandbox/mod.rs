//! A small local OpenFaaS gateway that runs each function as a local process.

mod api;
mod invoke;
mod listener;
mod log;
mod process;
mod queue;
mod reply;
mod store;
mod watchdog;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::config::Secret;
use crate::openfaas::name;
use queue::Queue;
use store::Store;

/// Further calls wait for their turn.
const MAX_PROCESSES: usize = 64;

#[derive(Debug)]
pub struct Options {
    /// Given to functions as `SANDBOX_NAME`.
    pub name: String,
    pub listen: SocketAddr,
    /// Of the user `admin`.
    pub password: Secret,
    /// Besides `openfaas-fn`.
    pub namespaces: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("a sandbox runs any command that it is sent, so it listens on loopback only, not {0}")]
    NotLoopback(SocketAddr),
    #[error("a sandbox needs a password that is not empty")]
    NoPassword,
    #[error("{} is no namespace name: use lowercase letters, digits and dashes", name::quoted(.0))]
    Namespace(String),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot set up the client for callbacks: {0}")]
    Client(reqwest::Error),
}

/// Dropping it ends its tasks and processes too, but does not wait for them.
pub struct Sandbox {
    address: SocketAddr,
    gateway: Arc<Gateway>,
    /// `None` while it is stopped.
    serving: Option<DropGuard>,
}

/// What every request shares. It outlives a stop.
struct Gateway {
    name: String,
    /// `admin:PASSWORD`
    login: Secret,
    store: Mutex<Store>,
    queue: Queue,
    process_slots: Arc<Semaphore>,
    /// The listener, its connections, the queue's workers, and one task for each process.
    tasks: TaskTracker,
}

impl Sandbox {
    pub async fn start(options: Options) -> Result<Self, SandboxError> {
        if !options.listen.ip().is_loopback() {
            return Err(SandboxError::NotLoopback(options.listen));
        }
        if options.password.expose().is_empty() {
            return Err(SandboxError::NoPassword);
        }
        if let Some(bad) = options.namespaces.iter().find(|given| !name::is_label(given)) {
            return Err(SandboxError::Namespace(bad.clone()));
        }
        let gateway = Arc::new(Gateway {
            name: options.name,
            login: Secret::new(&format!("admin:{}", options.password.expose())),
            store: Mutex::new(Store::new(options.namespaces)),
            queue: Queue::new()?,
            process_slots: Arc::new(Semaphore::new(MAX_PROCESSES)),
            tasks: TaskTracker::new(),
        });
        let mut sandbox = Self { address: options.listen, gateway, serving: None };
        sandbox.resume().await?;
        Ok(sandbox)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// An outage: closes the listener and every connection, and kills the running calls.
    /// Functions, secrets and queued calls stay.
    pub async fn stop(&mut self) {
        self.serving = None;
        self.gateway.tasks.close();
        self.gateway.tasks.wait().await;
    }

    /// Listens again, on the same address. Does nothing unless it is stopped.
    pub async fn resume(&mut self) -> Result<(), SandboxError> {
        if self.serving.is_some() {
            return Ok(());
        }
        let address = self.address;
        let cannot_listen = |error| SandboxError::Listen(address, error);
        let socket = TcpListener::bind(address).await.map_err(cannot_listen)?;
        self.address = socket.local_addr().map_err(cannot_listen)?;

        let stopped = CancellationToken::new();
        self.gateway.tasks.reopen();
        self.gateway
            .spawn(&stopped, listener::serve(socket, self.gateway.clone(), stopped.clone()));
        for _ in 0..queue::WORKERS {
            self.gateway.spawn(&stopped, queue::work(self.gateway.clone()));
        }
        self.serving = Some(stopped.drop_guard());
        Ok(())
    }

    /// Returns once its processes and files are gone.
    pub async fn shut_down(mut self) {
        self.stop().await;
    }
}

impl Gateway {
    fn spawn(&self, stopped: &CancellationToken, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(stopped.clone().run_until_cancelled_owned(work));
    }
}
