//! One connection that carries calls to a backend, in either version of HTTP.

use std::io;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{HeaderValue, Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1};
use hyper_util::rt::TokioIo;
use socket2::{SockRef, TcpKeepalive};
use tokio::task::AbortHandle;
use tokio_util::either::Either;

use super::Backend;
use super::connect::{Offer, Stream, withdraw_stalled_writes};
use super::driver::Driver;
use super::message::{MAX_HEAD_BYTES, Payload};
use super::multiplexed::Multiplexed;

const MAX_HEADERS: usize = 500;

/// Finds a dead peer under a long call or a WebSocket, and keeps NAT entries alive.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The head of an answer. The error has the request, if none of it was written.
type Sent<B> = Result<Response<Incoming>, TrySendError<Request<B>>>;

/// The end of a connection through which requests are sent. `B` is their body.
pub enum Sender<B: Payload> {
    Http1(http1::SendRequest<B>, Rc<Driver>),
    Http2(Rc<Multiplexed<B>>),
}

impl<B: Payload> Sender<B> {
    /// Opens a connection. Aborting the task that comes with it closes the connection.
    pub async fn open(
        backend: &Backend,
        host: &HeaderValue,
        offer: Offer,
        expected_streams: usize,
    ) -> io::Result<(Self, AbortHandle)> {
        let limit = backend.client().timeouts.connect;
        let stream = backend.dialer.open(limit, offer, |socket| {
            // Otherwise the kernel would still deliver a call that we gave up on, once a cut link
            // mends.
            socket.set_zero_linger()?;
            SockRef::from(socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))
        });
        let stream: Stream = stream.await?;
        if let Either::Right(tls) = &stream
            && let (socket, session) = tls.get_ref()
            && session.alpn_protocol() == Some(b"h2")
        {
            // A call that gives up leaves this connection open, so the kernel must find it dead.
            withdraw_stalled_writes(socket, limit)?;
            let authority = host.as_bytes().try_into().map_err(io::Error::other)?;
            let (shared, task) = Multiplexed::start(stream, authority, expected_streams)
                .await
                .map_err(io::Error::other)?;
            return Ok((Self::Http2(shared), task));
        }
        let mut builder = http1::Builder::new();
        // One small write costs less than a vectored one.
        builder.writev(false).max_buf_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
        let (sender, connection) =
            builder.handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        let (driver, task) = Driver::start(Box::pin(connection.with_upgrades()));
        Ok((Self::Http1(sender, driver), task))
    }

    pub fn is_ready(&self) -> bool {
        match self {
            Self::Http1(sender, _) => sender.is_ready(),
            Self::Http2(shared) => shared.sharers.get() < shared.allowed_streams(),
        }
    }

    pub fn is_closed(&self) -> bool {
        match self {
            Self::Http1(sender, _) => sender.is_closed(),
            Self::Http2(shared) => shared.is_closed(),
        }
    }

    /// Sends a request, and waits for its answer's head.
    pub fn send(&mut self, mut request: Request<B>) -> impl Future<Output = Sent<B>> {
        match self {
            Self::Http1(sender, driver) => {
                let answer = driver.quietly(|| sender.try_send_request(request));
                Either::Left(driver.run(answer, || sender.is_ready()))
            }
            Self::Http2(shared) => {
                shared.address(&mut request);
                Either::Right(shared.sender.borrow_mut().try_send_request(request))
            }
        }
    }

    /// Polls the body of an answer that has come over this connection.
    pub fn poll_body<T>(
        &self,
        context: &mut Context<'_>,
        mut body: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        match self {
            Self::Http1(sender, driver) => driver.drive(context, body, || sender.is_ready()),
            Self::Http2(_) => body(context),
        }
    }
}
