//! One worker's connections to one backend.
//!
//! A request that meets the backend closing an idle connection may or may not have run, so it
//! cannot be repeated. The pool keeps clear of that: it watches how long idle connections stay
//! open, and reuses only those that have been idle for under half as long.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Request, Response};
use http_body::Body;
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use slab::Slab;
use socket2::{SockRef, TcpKeepalive};
use tokio::task::AbortHandle;
use tokio::time::Instant;
use url::Position;

use super::Backend;
use super::connect;
use super::error::root_cause;

/// No connection is reused past this age, so that DNS changes take hold.
pub const LIFETIME: Duration = Duration::from_secs(60);
/// Every backend is taken to keep an idle connection for well over this.
const ALWAYS_SAFE: Duration = Duration::from_millis(50);
const LONGEST_IDLE: Duration = Duration::from_secs(30);
const MAX_IDLE: usize = 1024;
/// The most that one connection buffers in each direction, and the largest head of an answer.
const BUFFER_BYTES: usize = 256 << 10;
const MAX_HEADERS: usize = 500;
/// Finds a dead peer under a long call or a WebSocket, and keeps NAT entries alive.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// What hyper asks of a request body.
pub trait Payload: Body<Data: Send, Error: std::error::Error + Send + Sync> + 'static {}

impl<B: Body<Data: Send, Error: std::error::Error + Send + Sync> + 'static> Payload for B {}

pub struct Pool<B> {
    pub backend: Arc<Backend>,
    /// Each worker has its own, since every use changes their reference counts.
    pub name_header: HeaderValue,
    pub host_header: HeaderValue,
    state: RefCell<PoolState<B>>,
}

struct PoolState<B> {
    /// The last used comes last.
    idle: Vec<Idle<B>>,
    /// The task of every connection, idle or not.
    tasks: Slab<AbortHandle>,
    /// The longest that the backend is known to keep an idle connection.
    proven: Duration,
    link_epoch: u64,
}

struct PooledConnection<B> {
    sender: SendRequest<B>,
    task: usize,
    expires: Instant,
}

struct Idle<B> {
    connection: PooledConnection<B>,
    since: Instant,
    seen_open: Duration,
}

/// One call's permit within `max_inflight`, and its connection. Dropping it cancels the call.
pub struct Lease<B> {
    pool: Rc<Pool<B>>,
    connection: Option<PooledConnection<B>>,
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("cannot connect: {0}")]
    NeverSent(io::Error),
    #[error("the connection broke: {0}")]
    MaybeSent(String),
}

impl<B> Pool<B> {
    pub fn new(backend: Arc<Backend>) -> Self {
        let link_epoch = backend.health.link_epoch();
        let state =
            PoolState { idle: Vec::new(), tasks: Slab::new(), proven: Duration::ZERO, link_epoch };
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

    /// `None` if the backend is at its `max_inflight`.
    pub fn lease(self: &Rc<Self>, max_inflight: Option<u32>) -> Option<Lease<B>> {
        self.backend.admit(max_inflight).then(|| Lease { pool: self.clone(), connection: None })
    }

    /// Learns from the idle connections and closes the old ones, or all if the link was cut.
    pub fn sweep(&self, now: Instant) {
        let PoolState { idle, tasks, proven, link_epoch } = &mut *self.state.borrow_mut();
        let latest = self.backend.health.link_epoch();
        if latest != *link_epoch {
            *link_epoch = latest;
            tasks.iter().for_each(|(_, task)| task.abort());
        }
        let mut shortest_life = Duration::MAX;
        idle.retain_mut(|idle| {
            let is_closed = idle.connection.sender.is_closed();
            if is_closed {
                shortest_life = shortest_life.min(idle.seen_open);
            } else {
                idle.seen_open = now.saturating_duration_since(idle.since);
                *proven = idle.seen_open.max(*proven);
            }
            let is_kept =
                !is_closed && idle.seen_open < LONGEST_IDLE && now < idle.connection.expires;
            if !is_kept {
                close(tasks, &idle.connection);
            }
            is_kept
        });
        *proven = shortest_life.min(*proven);
    }

    fn take_idle(&self, now: Instant) -> Option<PooledConnection<B>> {
        let PoolState { idle, proven, .. } = &mut *self.state.borrow_mut();
        let safe = ALWAYS_SAFE.max(*proven / 2);
        let fresh = idle.iter().enumerate().rev().take_while(|(_, idle)| now < idle.since + safe);
        let (position, _) =
            fresh.into_iter().find(|(_, idle)| idle.connection.sender.is_ready())?;
        Some(idle.remove(position).connection)
    }
}

impl<B> Drop for Pool<B> {
    fn drop(&mut self) {
        self.state.get_mut().tasks.drain().for_each(|task| task.abort());
    }
}

impl<B: Payload> Lease<B> {
    pub async fn send(
        &mut self,
        mut request: Request<B>,
        now: Instant,
    ) -> Result<Response<Incoming>, SendError> {
        let link_epoch = self.pool.state.borrow().link_epoch;
        loop {
            self.disconnect();
            let idle = self.pool.take_idle(now);
            let is_reused = idle.is_some();
            let connection = match idle {
                Some(connection) => connection,
                None => Box::pin(self.connect()).await.map_err(SendError::NeverSent)?,
            };
            match self.connection.insert(connection).sender.try_send_request(request).await {
                Ok(response) => return Ok(response),
                Err(mut failure) => match failure.take_message() {
                    Some(unsent) if is_reused => request = unsent,
                    Some(_) => {
                        return Err(SendError::NeverSent(io::Error::other(failure.into_error())));
                    }
                    None if self.backend().health.link_epoch() != link_epoch => {
                        return Err(SendError::MaybeSent("the backend stopped answering".into()));
                    }
                    None => return Err(SendError::MaybeSent(root_cause(&failure.into_error()))),
                },
            }
        }
    }

    async fn connect(&self) -> io::Result<PooledConnection<B>> {
        let client = self.pool.backend.client();
        let stream = connect::open(&client.config, client.timeouts.connect, |socket| {
            // Otherwise the kernel would still deliver a call that we gave up on, once a cut link mends.
            socket.set_zero_linger()?;
            SockRef::from(socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))
        });
        let mut builder = Builder::new();
        // One small write costs less than a vectored one.
        builder.writev(false).max_buf_size(BUFFER_BYTES).max_headers(MAX_HEADERS);
        let (sender, connection) =
            builder.handshake(TokioIo::new(stream.await?)).await.map_err(io::Error::other)?;
        let task = tokio::task::spawn_local(connection.with_upgrades()).abort_handle();
        // Connections that opened in one burst should not all close in one.
        let expires = Instant::now() + LIFETIME.mul_f32(1.0 - fastrand::f32() / 4.0);
        Ok(PooledConnection {
            sender,
            task: self.pool.state.borrow_mut().tasks.insert(task),
            expires,
        })
    }
}

impl<B> Lease<B> {
    pub fn backend(&self) -> &Arc<Backend> {
        &self.pool.backend
    }

    /// The answer has been read whole, so the connection may carry another call.
    pub fn finish(mut self) {
        let now = Instant::now();
        let idle = &mut self.pool.state.borrow_mut().idle;
        let is_reusable = |connection: &mut PooledConnection<B>| {
            now < connection.expires && !connection.sender.is_closed() && idle.len() < MAX_IDLE
        };
        if let Some(connection) = self.connection.take_if(is_reusable) {
            idle.push(Idle { connection, since: now, seen_open: Duration::ZERO });
        }
    }

    /// After an upgrade the connection is driven by `task`, which a cut link must end.
    pub fn hand_over(&self, task: AbortHandle) {
        let tasks = &mut self.pool.state.borrow_mut().tasks;
        if let Some(own) = self.connection.as_ref().and_then(|own| tasks.get_mut(own.task)) {
            *own = task;
        }
    }

    fn disconnect(&mut self) {
        if let Some(connection) = self.connection.take() {
            close(&mut self.pool.state.borrow_mut().tasks, &connection);
        }
    }
}

impl<B> Drop for Lease<B> {
    fn drop(&mut self) {
        self.disconnect();
        self.pool.backend.release();
    }
}

fn close<B>(tasks: &mut Slab<AbortHandle>, connection: &PooledConnection<B>) {
    if let Some(task) = tasks.try_remove(connection.task) {
        task.abort();
    }
}
