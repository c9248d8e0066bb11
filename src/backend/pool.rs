//! One worker's connections to one backend.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use http_body::Body;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use slab::Slab;
use socket2::{SockRef, TcpKeepalive};
use tokio::task::AbortHandle;
use tokio::time::Instant;
use url::Position;

use super::Backend;
use super::idle_limit::LONGEST_IDLE;

/// No connection is reused past this age, so that DNS changes take hold.
pub const LIFETIME: Duration = Duration::from_secs(60);

const MAX_IDLE: usize = 1024;

/// The most that one connection buffers in each direction, and the largest head of an answer.
const BUFFER_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 500;

/// Finds a dead peer under a long call or a WebSocket, and keeps NAT entries alive.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// What hyper asks of a request body.
pub trait Payload: Body<Data: Send, Error: std::error::Error + Send + Sync> + 'static {}

impl<B: Body<Data: Send, Error: std::error::Error + Send + Sync> + 'static> Payload for B {}

/// The connections that carry one worker's calls to one backend. `B` is the requests' body.
///
/// A pool stays on its worker's thread, so it takes no lock. Dropping it closes every connection.
pub struct Pool<B> {
    pub backend: Arc<Backend>,
    /// Each worker has its own, since every use changes their reference counts.
    pub name_header: HeaderValue,
    pub host_header: HeaderValue,
    pub(super) state: RefCell<PoolState<B>>,
}

pub(super) struct PoolState<B> {
    /// The last used comes last.
    #[expect(clippy::vec_box, reason = "they come and go in their boxes")]
    pub idle: Vec<Box<PooledConnection<B>>>,
    /// The task of every connection, idle or not.
    pub tasks: Slab<AbortHandle>,
    pub link_epoch: u64,
}

/// Always boxed, since it moves with its answer at every step of a call.
pub(super) struct PooledConnection<B> {
    pub sender: SendRequest<B>,
    pub task: usize,
    pub expires: Instant,
    pub idle_since: Instant,
    /// How long it had been idle at the last sweep. `None` until a sweep has found it idle.
    seen_open: Option<Duration>,
}

impl<B> Pool<B> {
    pub fn new(backend: Arc<Backend>) -> Self {
        let link_epoch = backend.health.link_epoch();
        let state = PoolState { idle: Vec::new(), tasks: Slab::new(), link_epoch };
        let header =
            |text: &str| HeaderValue::from_str(text).unwrap_or(HeaderValue::from_static(""));
        Self {
            name_header: header(&backend.name),
            host_header: header(
                &backend.client().config.url[Position::BeforeHost..Position::AfterPort],
            ),
            backend,
            state: RefCell::new(state),
        }
    }

    /// Learns from the idle connections and closes the old ones, or all if the link was cut.
    pub fn sweep(&self, now: Instant) {
        let PoolState { idle, tasks, link_epoch } = &mut *self.state.borrow_mut();
        let latest = self.backend.health.link_epoch();
        if latest != *link_epoch {
            *link_epoch = latest;
            for (_, task) in tasks.iter() {
                task.abort();
            }
        }
        let limit = &self.backend.idle_limit;
        let mut shortest_life = None;
        idle.retain_mut(|connection| {
            let is_closed = connection.sender.is_closed();
            if is_closed {
                // One that was never seen idle may have been closed over its last request.
                shortest_life = shortest_life.into_iter().chain(connection.seen_open).min();
            } else if connection.sender.is_ready() {
                let idle_for = now.saturating_duration_since(connection.idle_since);
                connection.seen_open = Some(idle_for);
                limit.saw_open(idle_for);
            } else {
                // Its answer came early, and its caller is still uploading.
                connection.idle_since = now;
            }
            let is_young = connection.seen_open < Some(LONGEST_IDLE) && now < connection.expires;
            let is_kept = !is_closed && is_young;
            if !is_kept {
                abort(tasks, connection);
            }
            is_kept
        });
        if let Some(life) = shortest_life {
            limit.saw_closed(life);
        }
    }

    /// An idle connection that the backend is not about to close.
    pub(super) fn take_idle(&self, now: Instant) -> Option<Box<PooledConnection<B>>> {
        let idle = &mut self.state.borrow_mut().idle;
        let position = idle.iter().rposition(|connection| connection.sender.is_ready())?;
        let is_safe = now < idle[position].idle_since + self.backend.idle_limit.safe();
        is_safe.then(|| idle.remove(position))
    }

    /// Takes back a connection whose answer has been read whole.
    pub(super) fn put(&self, mut connection: Box<PooledConnection<B>>, now: Instant) {
        let PoolState { idle, tasks, .. } = &mut *self.state.borrow_mut();
        if now < connection.expires && !connection.sender.is_closed() && idle.len() < MAX_IDLE {
            connection.idle_since = now;
            connection.seen_open = None;
            idle.push(connection);
        } else {
            abort(tasks, &connection);
        }
    }

    pub(super) fn close(&self, connection: &PooledConnection<B>) {
        abort(&mut self.state.borrow_mut().tasks, connection);
    }
}

impl<B: Payload> Pool<B> {
    pub(super) async fn connect(&self) -> io::Result<Box<PooledConnection<B>>> {
        let client = self.backend.client();
        let stream = self.backend.dialer.open(client.timeouts.connect, |socket| {
            // Otherwise the kernel would still deliver a call that we gave up on, once a cut link
            // mends.
            socket.set_zero_linger()?;
            SockRef::from(socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))
        });
        let mut builder = Builder::new();
        // One small write costs less than a vectored one.
        builder.writev(false).max_buf_size(BUFFER_BYTES).max_headers(MAX_HEADERS);
        let (sender, connection) =
            builder.handshake(TokioIo::new(stream.await?)).await.map_err(io::Error::other)?;
        let task = tokio::task::spawn_local(connection.with_upgrades()).abort_handle();
        let now = Instant::now();
        Ok(Box::new(PooledConnection {
            sender,
            task: self.state.borrow_mut().tasks.insert(task),
            // Connections that opened in one burst should not all close in one.
            expires: now + LIFETIME.mul_f32(1.0 - fastrand::f32() / 4.0),
            idle_since: now,
            seen_open: None,
        }))
    }
}

impl<B> Drop for Pool<B> {
    fn drop(&mut self) {
        for task in self.state.get_mut().tasks.drain() {
            task.abort();
        }
    }
}

fn abort<B>(tasks: &mut Slab<AbortHandle>, connection: &PooledConnection<B>) {
    if let Some(task) = tasks.try_remove(connection.task) {
        task.abort();
    }
}
