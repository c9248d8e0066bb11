//! A backend's sockets. It has a thread of its own, so that a busy test does not delay it.

use std::io;
use std::net::{Shutdown, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::thread::JoinHandle;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use socket2::{Domain, SockRef, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use super::super::client::Transport;
use super::super::{Body, respond};
use super::state::{Afterwards, Shared};
use super::{Nonsense, Received, control, invoke};

/// An error drops the connection without an answer.
pub type Served = io::Result<Response<Body>>;

/// A port that stays this backend's while nothing listens on it.
pub struct Port {
    pub address: SocketAddr,
    _holder: Socket,
}

impl Port {
    pub fn reserve() -> Self {
        let holder = bound(([127, 0, 0, 1], 0).into());
        Self { address: holder.local_addr().unwrap().as_socket().unwrap(), _holder: holder }
    }
}

fn bound(address: SocketAddr) -> Socket {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_reuse_port(true).unwrap();
    socket.bind(&address.into()).unwrap();
    socket
}

/// Dropping it closes the listener and then every connection, and waits for that.
pub struct Server(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Server {
    pub fn start(shared: Arc<Shared>, port: &Port, tls: Option<TlsAcceptor>) -> Self {
        let socket = bound(port.address);
        socket.listen(1024).unwrap();
        socket.set_nonblocking(true).unwrap();
        let (stop, stopped) = oneshot::channel();
        let serve = async move {
            let listener = TcpListener::from_std(socket.into()).unwrap();
            let accept = async {
                loop {
                    if let Ok((tcp, _)) = listener.accept().await {
                        tokio::spawn(connection(shared.clone(), tcp, tls.clone()));
                    }
                }
            };
            tokio::select! { _ = stopped => {}, () = accept => {} }
            // A child that another test is just starting may hold a copy of the descriptor.
            let _ = SockRef::from(&listener).shutdown(Shutdown::Both);
        };
        let thread = std::thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(serve);
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn connection(shared: Arc<Shared>, tcp: TcpStream, tls: Option<TlsAcceptor>) -> Option<()> {
    tcp.set_nodelay(true).ok()?;
    shared.state().connections.opened += 1;
    let _closed = shared.afterwards(|state| state.connections.closed += 1);
    // A test that calls the backend directly needs no TLS.
    let mut start = [0];
    if tls.is_some() {
        tcp.peek(&mut start).await.ok()?;
    }
    let wire = Wire { tcp, shared: shared.clone() };
    let mut is_http2 = false;
    let transport: Box<dyn Transport> = match tls.filter(|_| !start[0].is_ascii_uppercase()) {
        Some(tls) => {
            let stream = tls.accept(wire).await.ok()?;
            let is_resumed =
                stream.get_ref().1.handshake_kind() == Some(rustls::HandshakeKind::Resumed);
            shared.state().connections.full_handshakes += usize::from(!is_resumed);
            is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
            Box::new(stream)
        }
        None => Box::new(wire),
    };
    let idle_timeout = shared.state().quirks.idle_timeout;
    let carried_call = OnceLock::<Afterwards>::new();
    let is_new = std::sync::atomic::AtomicBool::new(true);
    let service = service_fn(|request: Request<Incoming>| {
        let is_first = is_new.swap(false, std::sync::atomic::Ordering::Relaxed);
        let path = request.uri().path().strip_prefix(&shared.prefix).unwrap_or_default().to_owned();
        if is_first && path.starts_with("/system/") {
            shared.state().connections.opened_for_control += 1;
        }
        if invoke::is_invocation(&path) {
            shared.state().connections.cold_calls += usize::from(is_first);
            carried_call.get_or_init(|| {
                shared.state().connections.opened_for_calls += 1;
                shared.afterwards(|state| state.connections.closed_for_calls += 1)
            });
        }
        answer(shared.clone(), path, request)
    });
    if is_http2 {
        let rebuff = shared.state().quirks.rebuff;
        if let Some(rebuff) = rebuff {
            return rebuff.serve(transport).await.ok();
        }
        let mut http = http2::Builder::new(TokioExecutor::new());
        http.max_concurrent_streams(shared.state().quirks.max_streams.unwrap_or(250))
            .max_header_list_size(1 << 20);
        return http.serve_connection(TokioIo::new(transport), service).await.ok();
    }
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle_timeout).max_headers(500);
    http.serve_connection(TokioIo::new(transport), service).with_upgrades().await.ok()
}

async fn answer(shared: Arc<Shared>, path: String, request: Request<Incoming>) -> Served {
    let nonsense = shared.state().quirks.nonsense;
    match nonsense {
        Some(Nonsense::WrongJson) => {
            Ok(respond(200, &[("content-type", "application/json")], r#"{"provider":[7]}"#))
        }
        Some(_) => Ok(respond(200, &[("content-type", "text/html")], "<h1>It works</h1>")),
        None if invoke::is_invocation(&path) => invoke::answer(shared, &path, request).await,
        None => {
            let (parts, body) = request.into_parts();
            let mut received = Received::head(&parts, &path);
            received.read_body(body).await.map_err(io::Error::other)?;
            control::answer(shared, received).await
        }
    }
}

/// A connection that falls silent while the backend is stalled, and can garble what it sends.
struct Wire {
    tcp: TcpStream,
    shared: Arc<Shared>,
}

impl Wire {
    fn poll_awake(&self, context: &Context<'_>) -> Poll<()> {
        let mut state = self.shared.state();
        let Some(waiting) = &mut state.stalled else { return Poll::Ready(()) };
        waiting.push(context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let _ = SockRef::from(&self.tcp).shutdown(Shutdown::Write);
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_awake(context));
        Pin::new(&mut self.tcp).poll_read(context, buffer)
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_awake(context));
        if self.shared.state().quirks.nonsense == Some(Nonsense::NotHttp) {
            let garbled: Vec<u8> = bytes.iter().map(|byte| !byte).collect();
            return Pin::new(&mut self.tcp).poll_write(context, &garbled);
        }
        Pin::new(&mut self.tcp).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(context)
    }
}
