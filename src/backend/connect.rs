//! Opens a connection to a backend. Calls, probes and control requests all come this way.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::Uri;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use rustls::{CertificateError, ClientConfig};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;
use tower::ServiceExt;
use url::Url;

use crate::config::BackendConfig;
use crate::source::{TlsError, client_tls};

/// How long one address is tried alone, as RFC 8305 suggests.
const STAGGER: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 64;

/// A connection to a backend, plain or with TLS.
pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// The versions of HTTP that a connection offers its server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    Http1,
    /// HTTP/2 too, if the backend has TLS and its settings allow it.
    Any,
}

/// The way to one backend. All its connections share it, so each can resume another's TLS session.
pub struct Dialer {
    /// As of when the dialer was made. A backend that is reached differently gets a new one.
    pub backend: Arc<BackendConfig>,
    /// `None` for an `http` URL. The load has built the same client, so this holds no error.
    tls: Option<Result<Arc<ClientConfig>, TlsError>>,
}

impl Dialer {
    pub fn new(backend: &Arc<BackendConfig>) -> Arc<Self> {
        Arc::new(Self { backend: backend.clone(), tls: backend.tls.as_ref().map(client_tls) })
    }

    /// `tune` sets the socket's options.
    pub async fn open(
        &self,
        limit: Duration,
        offer: Offer,
        tune: impl FnOnce(&TcpStream) -> io::Result<()>,
    ) -> io::Result<Stream> {
        let BackendConfig { url, proxy, allows_http2, .. } = &*self.backend;
        let opening = async {
            let stream = match proxy {
                Some(proxy) => tunnel(proxy, url, limit).await?,
                None => dial(url, limit).await?,
            };
            stream.set_nodelay(true)?;
            tune(&stream)?;
            let Some(tls) = self.tls.clone() else { return Ok(Either::Left(stream)) };
            let mut tls = tls.map_err(io::Error::other)?;
            if offer == Offer::Any && *allows_http2 {
                Arc::make_mut(&mut tls).alpn_protocols.insert(0, b"h2".to_vec());
            }
            let name = ServerName::try_from(host(url).to_owned()).map_err(io::Error::other)?;
            let stream =
                TlsConnector::from(tls).connect(name, stream).await.map_err(with_remedy)?;
            Ok(Either::Right(Box::new(stream)))
        };
        timeout(limit, opening).await?
    }
}

/// rustls calls a self-signed certificate that is not trusted `CaUsedAsEndEntity`.
fn with_remedy(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::Other(_),
        )) => io::Error::other(format!(
            "{error}. Put the certificate, or its authority's, into `tls.ca_file`"
        )),
        _ => error,
    }
}

/// The kernel goes on sending a write that was given up on, and would deliver it when a partition
/// heals, over whatever has been written since.
#[cfg(target_os = "linux")]
pub fn withdraw_stalled_writes(socket: &TcpStream, connect_timeout: Duration) -> io::Result<()> {
    /// Bytes may go unacknowledged for this much longer than a connection may take to open.
    const SILENCE_MARGIN: Duration = Duration::from_secs(2);
    /// Often enough that one lost keep-alive does not count as that silence.
    const KEEPALIVE: Duration = Duration::from_secs(1);
    let socket = socket2::SockRef::from(socket);
    socket.set_tcp_user_timeout(Some(connect_timeout + SILENCE_MARGIN))?;
    socket.set_tcp_keepalive(
        &socket2::TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE),
    )
}

#[cfg(not(target_os = "linux"))]
pub fn withdraw_stalled_writes(_: &TcpStream, _: Duration) -> io::Result<()> {
    Ok(())
}

async fn tunnel(proxy: &Url, target: &Url, limit: Duration) -> io::Result<TcpStream> {
    let failed = |cause: &dyn std::fmt::Display| io::Error::other(format!("at its proxy: {cause}"));
    let proxy = proxy.clone();
    let to_proxy = tower::service_fn(move |_: Uri| {
        let proxy = proxy.clone();
        async move { dial(&proxy, limit).await.map(TokioIo::new) }
    });
    let target = format!("http://{}:{}", target.host_str().unwrap_or_default(), port(target));
    let target: Uri = target.parse().map_err(|error| failed(&error))?;
    let tunnelled = Tunnel::new(Uri::default(), to_proxy).oneshot(target).await;
    tunnelled.map(TokioIo::into_inner).map_err(|error| failed(&crate::source::root_cause(&error)))
}

async fn dial(url: &Url, limit: Duration) -> io::Result<TcpStream> {
    let addresses = lookup_host((host(url), port(url))).await?.take(MAX_ADDRESSES);
    first_to_answer(addresses.collect(), limit).await
}

/// Tries one more address whenever one fails or is late, so that all get a turn within `limit`.
async fn first_to_answer(addresses: Vec<SocketAddr>, limit: Duration) -> io::Result<TcpStream> {
    let stagger = STAGGER.min(limit / 2 / addresses.len().max(1) as u32);
    let mut untried = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut failure = io::Error::other("its name has no address");
    loop {
        attempts.extend(untried.next().map(TcpStream::connect));
        tokio::select! {
            ended = attempts.next() => match ended {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => failure = error,
                None => return Err(failure),
            },
            () = sleep(stagger), if untried.len() > 0 => {}
        }
    }
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

fn port(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or(80)
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    #[tokio::test]
    async fn the_last_of_many_addresses_is_reached_past_those_that_refuse_or_hang() {
        let loopback: SocketAddr = ([127, 0, 0, 1], 0).into();
        let bound = || {
            TcpSocket::new_v4().and_then(|socket| socket.bind(loopback).map(|()| socket)).unwrap()
        };
        let (refusing, hanging) = (bound(), bound().listen(0).unwrap());
        let _fills_its_backlog = TcpStream::connect(hanging.local_addr().unwrap()).await.unwrap();
        let working = TcpListener::bind(loopback).await.unwrap();
        let mut addresses =
            [refusing.local_addr().unwrap(), hanging.local_addr().unwrap()].repeat(4);
        addresses.push(working.local_addr().unwrap());
        let stream = first_to_answer(addresses, Duration::from_secs(1)).await.unwrap();
        assert_eq!(stream.peer_addr().unwrap(), working.local_addr().unwrap());
    }
}
