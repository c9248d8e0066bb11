//! Opens one HTTP/1.1 connection for invocations, driven by a task on the calling worker.

use std::io;
use std::time::Duration;

use http_body::Body;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::config;

/// The most that one connection buffers in each direction, and the largest head of an answer.
const BUFFER_BYTES: usize = 256 << 10;
/// Finds a dead peer under a long call or a WebSocket, and keeps NAT entries alive.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// What hyper asks of a request body.
pub trait Payload: Body<Data: Send, Error: std::error::Error + Send + Sync> + 'static {}

impl<B: Body<Data: Send, Error: std::error::Error + Send + Sync> + 'static> Payload for B {}

pub async fn connect<B: Payload>(
    backend: &config::BackendConfig,
    limit: Duration,
) -> io::Result<(SendRequest<B>, AbortHandle)> {
    let host = backend.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let connecting = async {
        let stream = dial(host, backend.url.port_or_known_default().unwrap_or(80), limit).await?;
        stream.set_nodelay(true)?;
        // Otherwise the kernel would still deliver a call that we gave up on, once a cut link mends.
        stream.set_zero_linger()?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        let Some(tls) = &backend.tls.client else {
            return handshake(stream).await;
        };
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        handshake(TlsConnector::from(tls.clone()).connect(name, stream).await?).await
    };
    timeout(limit, connecting).await?
}

/// Gives each address an equal part of the time, so that a dead one cannot take it all.
async fn dial(host: &str, port: u16, limit: Duration) -> io::Result<TcpStream> {
    let addresses: Vec<_> = lookup_host((host, port)).await?.take(4).collect();
    let mut failure = io::Error::other("its name has no address");
    for address in &addresses {
        match timeout(limit / addresses.len() as u32, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => failure = error,
            Err(elapsed) => failure = elapsed.into(),
        }
    }
    Err(failure)
}

async fn handshake<B: Payload>(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> io::Result<(SendRequest<B>, AbortHandle)> {
    let mut builder = Builder::new();
    // One small write costs less than a vectored one.
    builder.writev(false).max_buf_size(BUFFER_BYTES);
    let (sender, connection) =
        builder.handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    Ok((sender, tokio::task::spawn_local(connection.with_upgrades()).abort_handle()))
}
