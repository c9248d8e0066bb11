//! A stand-in for an OpenFaaS installation, which a test can script, break and inspect.
//!
//! Functions and secrets are named `NAME` or `NAME.NAMESPACE` here, except where a method says so.

mod control;
mod failure;
mod functions;
mod inspect;
mod invoke;
mod kind;
mod logs;
mod rebuff;
mod script;
mod server;
mod state;
mod store;

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;

pub use failure::Failure;
pub use kind::{Kind, Limit, Nonsense, Quirks};
pub use state::{Connections, Invocation, Received};
pub use store::Function;

use super::{Authority, Endpoint, basic, password};
pub use rebuff::Rebuff;
pub use server::Port;
use server::Server;
use state::Shared;

pub struct Backend {
    shared: Arc<Shared>,
    port: Port,
    setup: Setup,
    authority: Option<Authority>,
    server: Mutex<Option<Server>>,
}

/// What cannot change once a backend runs.
#[must_use]
pub struct Setup {
    name: String,
    kind: Kind,
    prefix: String,
    login: Login,
    security: Security,
}

#[derive(Clone, Copy, PartialEq)]
enum Login {
    Basic,
    Token,
    Open,
}

#[derive(Clone, Copy, PartialEq)]
enum Security {
    Plain,
    Tls,
    MutualTls,
    /// TLS that offers HTTP/2. `TEST_HTTP2=1` makes this the default.
    Http2,
}

/// Whether backends speak HTTP/2 over TLS, unless a test chooses otherwise.
pub fn is_over_http2() -> bool {
    std::env::var_os("TEST_HTTP2").is_some()
}

/// Two of today's gateways.
pub fn east_and_west() -> (Backend, Backend) {
    (Backend::gateway("east"), Backend::gateway("west"))
}

impl Setup {
    /// Serves under a path such as `/faas`, and nothing outside it.
    pub fn prefix(self, prefix: &str) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    pub fn bearer_token(self) -> Self {
        Self { login: Login::Token, ..self }
    }

    pub fn no_login(self) -> Self {
        Self { login: Login::Open, ..self }
    }

    pub fn tls(self) -> Self {
        Self { security: Security::Tls, ..self }
    }

    pub fn http2(self) -> Self {
        Self { security: Security::Http2, ..self }
    }

    pub fn mutual_tls(self) -> Self {
        Self { security: Security::MutualTls, ..self }
    }

    pub fn start(self) -> Backend {
        let login = self.authorization(&password(&self.name));
        let backend = Backend {
            shared: Arc::new(Shared::new(self.name.clone(), self.kind, self.prefix.clone(), login)),
            port: Port::reserve(),
            authority: (self.security != Security::Plain).then(Authority::generate),
            setup: self,
            server: Mutex::new(None),
        };
        backend.restore();
        backend
    }

    fn authorization(&self, secret: &str) -> Option<String> {
        match self.login {
            Login::Basic => Some(basic("admin", secret)),
            Login::Token => Some(format!("Bearer {secret}")),
            Login::Open => None,
        }
    }
}

impl Backend {
    pub fn gateway(name: &str) -> Self {
        Self::start(name, Kind::Gateway)
    }

    /// With plain HTTP, and a password of its own.
    pub fn start(name: &str, kind: Kind) -> Self {
        Self::with(name, kind).start()
    }

    pub fn with(name: &str, kind: Kind) -> Setup {
        let (name, prefix) = (name.into(), String::new());
        let security = if is_over_http2() { Security::Http2 } else { Security::Plain };
        Setup { name, kind, prefix, login: Login::Basic, security }
    }

    pub fn name(&self) -> &str {
        &self.setup.name
    }

    pub fn kind(&self) -> Kind {
        self.setup.kind
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    pub fn url(&self) -> String {
        let scheme = if self.authority.is_some() { "https" } else { "http" };
        format!("{scheme}://{}{}", self.address(), self.setup.prefix)
    }

    /// For calling it directly, if it has no prefix and no TLS.
    pub fn endpoint(&self) -> Endpoint {
        let login = self.shared.state().login.clone();
        Endpoint::at(self.address()).authorized(&login.unwrap_or_default())
    }

    pub fn set(&self, change: impl FnOnce(&mut Quirks)) {
        change(&mut self.shared.state().quirks);
    }

    pub fn change_password(&self, secret: &str) {
        self.shared.state().login = self.setup.authorization(secret);
    }

    /// Closes every connection and refuses new ones. It keeps its functions and its port.
    pub fn kill(&self) {
        self.server.lock().take();
    }

    /// Accepts connections, but reads and writes nothing on any, old or new.
    pub fn stall(&self) {
        self.shared.state().stalled.get_or_insert_default();
    }

    /// Undoes `kill` and `stall`. Requests that waited out a stall are then served.
    pub fn restore(&self) {
        let waiting = self.shared.state().stalled.take();
        waiting.into_iter().flatten().for_each(std::task::Waker::wake);
        self.server.lock().get_or_insert_with(|| {
            let mutual = self.setup.security == Security::MutualTls;
            let mut tls = self.authority.as_ref().map(|authority| authority.server_config(mutual));
            if let Some(tls) = tls.as_mut().filter(|_| self.setup.security == Security::Http2) {
                tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            }
            Server::start(self.shared.clone(), &self.port, tls.map(Arc::new).map(TlsAcceptor::from))
        });
    }

    /// Its keys in a routing file, and the files that they name.
    pub(super) fn routing_entry(&self) -> (String, Vec<(String, String)>) {
        let name = self.name();
        let mut keys = format!("url: \"{}\"", self.url());
        let mut files = Vec::new();
        keys += &match self.setup.login {
            Login::Basic => format!(", auth: {{username: admin, password_file: {name}-password}}"),
            Login::Token => format!(", auth: {{token_file: {name}-password}}"),
            Login::Open => String::new(),
        };
        if let Some(authority) = &self.authority {
            files.push((format!("{name}-ca.pem"), authority.pem()));
            keys += &format!(", tls: {{ca_file: {name}-ca.pem");
            if self.setup.security == Security::MutualTls {
                let identity = authority.issue();
                files.push((format!("{name}-client.pem"), identity.certificate));
                files.push((format!("{name}-client.key"), identity.key));
                keys += &format!(", cert_file: {name}-client.pem, key_file: {name}-client.key");
            }
            keys += "}";
        }
        (keys, files)
    }
}

fn key(name: &str) -> store::Key {
    let (name, namespace) = super::api::split_name(name);
    (namespace.unwrap_or(super::DEFAULT_NAMESPACE).into(), name.into())
}
