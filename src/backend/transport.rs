//! Carries control calls to a backend. The simulation puts its own backends behind this trait.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http::Method;
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::BackendError;
use super::error::root_cause;
use super::pool::LIFETIME;
use crate::config::{self, Credentials};
use crate::openfaas::header;

/// Well below the 10 s after which a provider closes an idle connection.
const IDLE: Duration = Duration::from_secs(2);
/// Bytes may go unacknowledged for this much longer than a connection may take to open.
#[cfg(target_os = "linux")]
const SILENCE_MARGIN: Duration = Duration::from_secs(2);
/// Often enough that one lost keep-alive does not count as that silence.
#[cfg(target_os = "linux")]
const KEEPALIVE: Duration = Duration::from_secs(1);

/// Tells this process from other federators, so that it can refuse to be its own backend.
pub static SENDER: LazyLock<String> =
    LazyLock::new(|| format!("{:016x}", crate::model::digest(std::process::id())));

pub type ByteStream = BoxStream<'static, Result<Bytes, BackendError>>;

/// Makes the transport for a backend.
pub type Connector = Box<dyn Fn(&config::BackendConfig) -> Arc<dyn Transport> + Send + Sync>;

#[derive(Clone)]
pub struct ControlRequest {
    pub method: Method,
    /// With its query.
    pub path: String,
    /// JSON.
    pub body: Option<Bytes>,
    pub credentials: Option<Credentials>,
    pub connect_timeout: Duration,
}

pub struct ControlReply {
    pub status: u16,
    pub body: ByteStream,
}

pub trait Transport: Send + Sync {
    fn send(&self, request: ControlRequest) -> BoxFuture<'_, Result<ControlReply, BackendError>>;
}

/// A client that goes only where it is sent: by no proxy and no redirect. Without `tls`, it
/// trusts the system's certificates.
pub fn direct_client(tls: Option<Arc<rustls::ClientConfig>>) -> reqwest::ClientBuilder {
    let tls = Arc::unwrap_or_clone(tls.unwrap_or_else(config::default_client_tls));
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
}

pub fn over_http() -> Connector {
    Box::new(|backend| {
        Arc::new(Http {
            base: backend.url.as_str().trim_end_matches('/').to_owned(),
            tls: backend.tls.client.clone(),
            client: Mutex::new(None),
        })
    })
}

struct Http {
    base: String,
    tls: Option<Arc<rustls::ClientConfig>>,
    /// Replaced when its lifetime ends: probes would keep a connection to an old address for ever.
    client: Mutex<Option<(reqwest::Client, Instant)>>,
}

impl Http {
    fn client(&self, connect_timeout: Duration) -> Result<reqwest::Client, reqwest::Error> {
        let mut current = self.client.lock();
        if let Some((client, _)) = current.as_ref().filter(|(_, born)| born.elapsed() < LIFETIME) {
            return Ok(client.clone());
        }
        let builder = direct_client(self.tls.clone())
            .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(connect_timeout)
            .pool_idle_timeout(IDLE)
            .pool_max_idle_per_host(32);
        // The kernel goes on sending a write that was given up on, and would deliver it when a
        // partition heals, over whatever has been written since.
        #[cfg(target_os = "linux")]
        let builder = builder
            .tcp_user_timeout(connect_timeout + SILENCE_MARGIN)
            .tcp_keepalive(KEEPALIVE)
            .tcp_keepalive_interval(KEEPALIVE);
        let client = builder.build()?;
        *current = Some((client.clone(), Instant::now()));
        Ok(client)
    }
}

impl Transport for Http {
    fn send(&self, request: ControlRequest) -> BoxFuture<'_, Result<ControlReply, BackendError>> {
        Box::pin(async move {
            let client = self.client(request.connect_timeout).map_err(classify)?;
            let mut call = client.request(request.method, format!("{}{}", self.base, request.path));
            call = match &request.credentials {
                Some(Credentials::Basic { username, password }) => {
                    call.basic_auth(username, Some(password.expose()))
                }
                Some(Credentials::Token(token)) => call.bearer_auth(token.expose()),
                None => call,
            };
            if let Some(body) = request.body {
                call = call.header(CONTENT_TYPE, "application/json").body(body);
            }
            let response =
                call.header(&header::SENDER, SENDER.as_str()).send().await.map_err(classify)?;
            Ok(ControlReply {
                status: response.status().as_u16(),
                body: response.bytes_stream().map_err(classify).boxed(),
            })
        })
    }
}

fn classify(error: reqwest::Error) -> BackendError {
    let was_not_sent = error.is_connect() || error.is_builder();
    let cause = root_cause(&error.without_url());
    if was_not_sent { BackendError::Connect(cause) } else { BackendError::Broken(cause) }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    /// A peer that takes no more bytes is as near as loopback comes to one that is cut off.
    #[tokio::test]
    async fn a_write_that_makes_no_progress_is_withdrawn() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base = format!("http://{}", listener.local_addr().unwrap());
        let http = Http { base, tls: None, client: Mutex::new(None) };
        let sending = http.send(ControlRequest {
            method: Method::PUT,
            path: "/system/secrets".to_owned(),
            body: Some(vec![b' '; 2 << 20].into()),
            credentials: None,
            connect_timeout: Duration::from_millis(500),
        });
        let result = tokio::time::timeout(config::Timeouts::default().control, sending).await;
        assert!(matches!(result, Ok(Err(BackendError::Broken(_)))));
    }
}
