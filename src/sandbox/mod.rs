//! A small local OpenFaaS gateway that runs each function as a local process.

mod api;
mod call;
mod error;
mod gateway;
mod invoke;
mod listener;
mod log;
mod process;
mod queue;
mod reply;
mod store;
mod watchdog;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::error::SandboxError;
use self::gateway::Gateway;
use crate::config::Secret;
use crate::openfaas::name;

#[derive(Debug)]
pub struct SandboxOptions {
    /// Given to functions as `SANDBOX_NAME`.
    pub name: String,
    pub listen: SocketAddr,
    /// Of the user `admin`.
    pub password: Secret,
    /// Besides `openfaas-fn`.
    pub namespaces: Vec<String>,
}

/// Dropping it ends its tasks and processes too, but does not wait for them.
pub struct Sandbox {
    address: SocketAddr,
    gateway: Arc<Gateway>,
    /// `None` while it is stopped.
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
        if let Some(bad) = options.namespaces.iter().find(|given| !name::is_label(given)) {
            return Err(SandboxError::Namespace(bad.clone()));
        }
        let gateway = Arc::new(Gateway::new(options.name, &options.password, options.namespaces)?);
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
