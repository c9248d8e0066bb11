//! Carries control calls to a backend. The simulation puts its own backends behind this trait.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use http::{HeaderValue, Method};

use super::BackendError;
use crate::config::Credentials;
use crate::source;

/// Tells this process from other federators, so that it can refuse to be its own backend.
pub static SENDER: LazyLock<String> =
    LazyLock::new(|| format!("{:016x}", crate::model::digest(std::process::id())));

pub const AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

/// The body of a backend's answer, as it arrives.
pub type ByteStream = BoxStream<'static, Result<Bytes, BackendError>>;

/// Makes the transport for a backend.
pub type Connector = Box<dyn Fn(&Arc<super::Dialer>) -> Arc<dyn Transport> + Send + Sync>;

/// One request that a [`Client`](super::Client) gives its transport to send.
#[derive(Clone)]
pub struct ControlRequest {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub body: Option<Bytes>,
    pub content_type: &'static str,
    pub credentials: Option<Credentials>,
    pub connect_timeout: Duration,
}

/// A backend's answer, of any status. Its body has yet to be read.
pub struct ControlReply {
    pub status: u16,
    /// The backends that an inner federator could not see.
    pub unreachable: Option<HeaderValue>,
    pub body: ByteStream,
}

/// Sends control requests to one backend. It must return [`BackendError::Connect`] only if nothing
/// was sent, since callers then take it that the write has not landed.
pub trait Transport: Send + Sync {
    fn send(&self, request: ControlRequest) -> BoxFuture<'_, Result<ControlReply, BackendError>>;
}

/// Reads to the end, or until there is more than `limit`.
pub async fn read(mut body: ByteStream, limit: usize) -> Result<Vec<u8>, BackendError> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(chunk) = body.try_next().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// For servers that are no backends. It goes only where it is sent: by no proxy and no redirect.
pub fn direct_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(Arc::unwrap_or_clone(source::default_client_tls()))
        .user_agent(AGENT)
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
}

/// `None` if the body is longer than `limit`.
pub async fn read_within(
    mut response: reqwest::Response,
    limit: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}
