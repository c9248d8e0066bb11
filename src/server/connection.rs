//! Serves one client connection, in the protocol that it speaks.
//!
//! hyper keeps 16 KiB of buffers for an HTTP/1 connection. So a connection that has been idle for a
//! while *rests*: hyper's part of it is dropped, and is made anew when the client sends again.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::activity::{Activity, Order};
use super::context::WorkerContext;
use super::permit::ConnectionPermit;
use super::route::ClientConnection;
use super::socket::Socket;
use crate::invoke::{Invoker, Peer};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 200;
/// The most that one connection buffers in each direction.
const BUFFER_BYTES: usize = 256 << 10;
const MAX_STREAMS: u32 = 256;
/// Finds a caller who has vanished under a long call or a WebSocket.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// The start of HTTP/2's preface. No HTTP/1 method starts with these bytes.
const HTTP2_START: &[u8] = b"PRI";

/// What is needed to serve one accepted stream. Its worker makes it, and runs [`Self::serve`] as a
/// task on that worker's thread.
pub struct Connection {
    pub context: Arc<WorkerContext>,
    pub invoker: Rc<Invoker>,
    pub address: SocketAddr,
    pub activity: Arc<Activity>,
    pub permit: ConnectionPermit,
}

/// A client's plain or decrypted stream.
trait Transport: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Transport for S {}

/// Runs hyper's HTTP/2 tasks on the connection's own thread.
#[derive(Clone, Copy)]
struct OnThisWorker;

impl<F: Future + 'static> hyper::rt::Executor<F> for OnThisWorker {
    fn execute(&self, future: F) {
        tokio::task::spawn_local(future);
    }
}

impl Connection {
    /// A connection's failure concerns only its client, so none is reported.
    pub async fn serve(self, stream: TcpStream) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE)).ok()?;
        let Some(acceptor) = self.context.tls.as_ref().map(|tls| tls.acceptor()) else {
            let mut start = [0; HTTP2_START.len()];
            stream.peek(&mut start).await.ok()?;
            return self.speak(stream, start == HTTP2_START, false).await;
        };
        // Boxed, so that plain connections do not carry room for TLS.
        Box::pin(async {
            let stream = acceptor.accept(stream).await.ok()?;
            let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
            self.speak(stream, is_http2, true).await
        })
        .await
    }

    async fn speak(self, stream: impl Transport, is_http2: bool, is_encrypted: bool) -> Option<()> {
        let Self { context, invoker, address, activity, permit } = self;
        let mut socket = Socket::new(stream, activity.clone(), is_http2, permit);
        let peer = Peer::new(address.ip(), is_encrypted);
        let client = Rc::new(ClientConnection { context, invoker, peer, activity });
        if is_http2 {
            return Box::pin(speak_http2(socket, &client)).await;
        }
        loop {
            socket = Box::pin(speak_http1(socket, &client)).await?;
            // An order that comes now can only be to close.
            if next_order(&client.activity, |context| socket.poll_sent(context)).await.is_some() {
                return socket.shutdown().await.ok();
            }
        }
    }
}

async fn speak_http2(socket: Socket<impl Transport>, client: &Rc<ClientConnection>) -> Option<()> {
    let mut builder = http2::Builder::new(OnThisWorker);
    builder
        .timer(TokioTimer::new())
        .max_concurrent_streams(MAX_STREAMS)
        // The connection's window has room for every stream's window, so that a stream which is not
        // read stalls no other stream.
        .initial_stream_window_size(BUFFER_BYTES as u32)
        .initial_connection_window_size(BUFFER_BYTES as u32 * MAX_STREAMS)
        .max_header_list_size(MAX_HEAD_BYTES as u32);
    let service = service_fn(|request| client.clone().answer(request));
    let mut connection = builder.serve_connection(TokioIo::new(socket), service);
    // HTTP/2 has state that cannot be made anew, so it does not rest.
    while next_order(&client.activity, |context| Pin::new(&mut connection).poll(context)).await?
        != Order::Close
    {}
    Pin::new(&mut connection).graceful_shutdown();
    connection.await.ok()
}

/// Returns the socket if the connection is to rest, and `None` if it has ended.
async fn speak_http1<S: Transport>(
    socket: Socket<S>,
    client: &Rc<ClientConnection>,
) -> Option<Socket<S>> {
    let activity = &*client.activity;
    let mut builder = http1::Builder::new();
    builder.max_buf_size(BUFFER_BYTES).max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
    builder.header_read_timeout(None);
    let service = service_fn(|request| client.clone().answer(request));
    let mut connection = builder.serve_connection(TokioIo::new(socket), service).with_upgrades();
    let order = next_order(activity, |context| Pin::new(&mut connection).poll(context)).await?;

    // hyper ends at once if it is between requests. Otherwise it ends after the present one.
    activity.wind_down();
    Pin::new(&mut connection).graceful_shutdown();
    if order == Order::Rest {
        // One poll tells: if hyper is in the middle of a request, the connection closes after it.
        activity.stays_open.store(true, Relaxed);
        let ended = poll_fn(|context| Poll::Ready(Pin::new(&mut connection).poll(context))).await;
        activity.stays_open.store(false, Relaxed);
        if let Poll::Ready(ended) = ended {
            ended.ok()?;
            let http1::Parts { io, read_buf, .. } = connection.into_parts()?;
            return Some(io.into_inner().with_unread(&read_buf));
        }
    }
    connection.await.ok().and(None)
}

/// Polls `awaited` until the sweep gives an order. `None` if `awaited` is ready first.
async fn next_order<T>(
    activity: &Activity,
    mut awaited: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Option<Order> {
    poll_fn(|context| match awaited(context) {
        Poll::Ready(_) => Poll::Ready(None),
        Poll::Pending => activity.poll_order(context).map(Some),
    })
    .await
}
