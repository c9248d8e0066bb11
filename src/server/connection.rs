//! Serves one client connection, in the protocol that it speaks.

use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use super::activity::Activity;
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
    /// The worker drops the sender to have the connection close once its requests are answered.
    pub close: oneshot::Receiver<()>,
}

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

    async fn speak(
        self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        is_http2: bool,
        is_encrypted: bool,
    ) -> Option<()> {
        let Self { context, invoker, address, activity, permit, close } = self;
        let io = TokioIo::new(Socket::new(stream, activity.clone(), is_http2, permit));
        let peer = Peer::new(address.ip(), is_encrypted);
        let client =
            Rc::new(ClientConnection { context, invoker, peer, activity: activity.clone() });
        let service = service_fn(move |request| client.clone().answer(request));
        if is_http2 {
            let mut builder = http2::Builder::new(OnThisWorker);
            builder
                .timer(TokioTimer::new())
                .max_concurrent_streams(MAX_STREAMS)
                // The connection's window has room for every stream's window, so that a stream
                // which is not read stalls no other stream.
                .initial_stream_window_size(BUFFER_BYTES as u32)
                .initial_connection_window_size(BUFFER_BYTES as u32 * MAX_STREAMS)
                .max_header_list_size(MAX_HEAD_BYTES as u32);
            let mut connection = Box::pin(builder.serve_connection(io, service));
            run(connection.as_mut(), close, |connection| connection.graceful_shutdown()).await
        } else {
            let mut builder = http1::Builder::new();
            builder
                .max_buf_size(BUFFER_BYTES)
                .max_header_size(MAX_HEAD_BYTES)
                .max_headers(MAX_HEADERS);
            builder.header_read_timeout(None);
            let connection = pin!(builder.serve_connection(io, service).with_upgrades());
            run(connection, close, |connection| {
                activity.wind_down();
                connection.graceful_shutdown();
            })
            .await
        }
    }
}

async fn run<C: Future<Output = hyper::Result<()>>>(
    mut connection: Pin<&mut C>,
    close: oneshot::Receiver<()>,
    wind_down: impl FnOnce(Pin<&mut C>),
) -> Option<()> {
    tokio::select! {
        biased;
        ended = connection.as_mut() => return ended.ok(),
        _ = close => wind_down(connection.as_mut()),
    }
    connection.await.ok()
}
