//! A small local OpenFaaS gateway that runs each function as a local process.
//!
//! - `gateway` is the state that all requests share. `store` makes it a provider, whose catalogue
//!   holds each `function`.
//! - `invoke` does a gateway's part of a call. `watchdog` turns the call into a job, which
//!   `process` runs, and writes to the function's `log`.
//! - `queue` holds asynchronous calls until a `worker` runs them.
//! - `error` says why a sandbox cannot start.

mod error;
mod function;
mod gateway;
mod invoke;
mod log;
mod process;
mod queue;
mod store;
mod watchdog;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::error::SandboxError;
use self::gateway::Gateway;
use crate::provider::{self, listener};
use crate::secret::Secret;

const MAX_CONNECTIONS: usize = 512;

/// How to start a sandbox. The commands `sandbox` and `demo` make these.
#[derive(Debug)]
pub struct SandboxOptions {
    /// Functions see this as `SANDBOX_NAME`.
    pub name: String,
    /// This must be a loopback address, since a sandbox runs any command that it is sent.
    pub listen: SocketAddr,
    /// The password of the user `admin`. It must not be empty.
    pub password: Secret,
    /// The namespaces to make besides `openfaas-fn`.
    pub namespaces: Vec<String>,
    /// Posts the answers of asynchronous calls to their callback URLs.
    pub callback_client: reqwest::ClientBuilder,
}

/// A started sandbox, which can be stopped and resumed to imitate an outage.
///
/// Dropping it ends its tasks and processes too, but does not wait for them.
pub struct Sandbox {
    address: SocketAddr,
    gateway: Arc<Gateway>,
    router: Router,
    /// Dropping this guard cancels the sandbox's tasks. It is `None` while the sandbox is stopped.
    serving: Option<DropGuard>,
}

impl Sandbox {
    pub async fn start(options: SandboxOptions) -> Result<Self, SandboxError> {
        if !options.listen.ip().is_loopback() {
            return Err(SandboxError::NotLoopback(options.listen));
        }
        if options.password.expose().is_empty() {
            return Err(SandboxError::NoPassword);
        }
        let SandboxOptions { name, listen, password, namespaces, callback_client } = options;
        let gateway = Arc::new(Gateway::new(name, namespaces, callback_client)?);
        let router =
            provider::router(&password).fallback(invoke::handle).with_state(gateway.clone());
        let mut sandbox = Self { address: listen, gateway, router, serving: None };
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
        // An outage cuts the connections, so the listener is never asked to drain them.
        let never = CancellationToken::new();
        let serving = listener::serve(socket, self.router.clone(), MAX_CONNECTIONS, never);
        self.gateway.spawn(&stopped, serving);
        for _ in 0..worker::COUNT {
            self.gateway.spawn(&stopped, worker::run(self.gateway.clone()));
        }
        self.serving = Some(stopped.drop_guard());
        Ok(())
    }

    /// Returns once its processes and files are gone.
    pub async fn shut_down(mut self) {
        self.stop().await;
    }
}
