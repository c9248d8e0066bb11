//! One worker's connections to one backend.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use slab::Slab;
use tokio::sync::OnceCell;
use tokio::task::AbortHandle;
use tokio::time::Instant;
use url::Position;

use super::Backend;
use super::connect::Offer;
use super::connection::Sender;
use super::idle_limit::LONGEST_IDLE;
use super::message::Payload;

/// No connection is reused past this age, so that DNS changes take hold.
pub const LIFETIME: Duration = Duration::from_secs(60);

const MAX_IDLE: usize = 1024;

/// What a call needs of its connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Any connection, which other calls may share.
    Any,
    /// A connection to itself, in either version of HTTP.
    Unshared,
    Http1,
}

/// Boxed, so that handing a connection to a call moves only a pointer.
type Connections<B> = Vec<Box<PooledConnection<B>>>;

/// A connection that is being opened for several calls. The error is its cause.
type Opening = OnceCell<Result<(), String>>;

/// Why a call has no new connection.
pub(super) enum OpenError {
    Own(io::Error),
    /// The call waited for a connection that another call was opening. That call reports the failure.
    Shared(String),
}

/// The connections that carry one worker's calls to one backend. `B` is the requests' body.
///
/// A pool stays on its worker's thread, so it takes no lock. Dropping it closes every connection.
pub struct Pool<B: Payload> {
    pub backend: Arc<Backend>,
    /// Each worker has its own, since every use changes their reference counts.
    pub name_header: HeaderValue,
    pub host_header: HeaderValue,
    pub(super) state: RefCell<PoolState<B>>,
    /// How many calls a new connection is expected to carry at once. A server says that only after
    /// the handshake, so this is what the last connection was allowed.
    streams: Cell<usize>,
    opening: RefCell<Weak<Opening>>,
}

pub(super) struct PoolState<B: Payload> {
    /// The last used comes last.
    pub idle: Connections<B>,
    /// The HTTP/2 connections that calls are sharing. Each is idle again once its last call has ended.
    shared: Connections<B>,
    /// The task of every connection, idle or not.
    pub tasks: Slab<AbortHandle>,
    pub link_epoch: u64,
}

/// Always boxed, since it moves with its answer at every step of a call.
pub(super) struct PooledConnection<B: Payload> {
    pub sender: Sender<B>,
    pub task: usize,
    pub expires: Instant,
    pub idle_since: Instant,
    /// How long it had been idle at the last sweep. `None` until a sweep has found it idle.
    seen_open: Option<Duration>,
}

impl<B: Payload> Pool<B> {
    pub fn new(backend: Arc<Backend>) -> Self {
        let link_epoch = backend.health.link_epoch();
        let state =
            PoolState { idle: Vec::new(), shared: Vec::new(), tasks: Slab::new(), link_epoch };
        let header =
            |text: &str| HeaderValue::from_str(text).unwrap_or(HeaderValue::from_static(""));
        Self {
            name_header: header(&backend.name),
            host_header: header(
                &backend.client().config.url[Position::BeforeHost..Position::AfterPort],
            ),
            backend,
            state: RefCell::new(state),
            streams: Cell::new(1),
            opening: RefCell::default(),
        }
    }

    /// Learns from the idle connections and closes the old ones, or all if the link was cut.
    pub fn sweep(&self, now: Instant) {
        let PoolState { idle, shared, tasks, link_epoch } = &mut *self.state.borrow_mut();
        let latest = self.backend.health.link_epoch();
        if latest != *link_epoch {
            *link_epoch = latest;
            for (_, task) in tasks.iter() {
                task.abort();
            }
            shared.iter_mut().chain(&mut *idle).for_each(|connection| connection.expires = now);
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
            let is_young = connection.seen_open.is_none_or(|idle_for| idle_for < LONGEST_IDLE)
                && now < connection.expires;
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

    /// A connection for one call: an HTTP/2 connection that has room, or else an idle one that the
    /// backend is not about to close.
    pub(super) fn take(&self, need: Need, now: Instant) -> Option<Box<PooledConnection<B>>> {
        let PoolState { idle, shared, .. } = &mut *self.state.borrow_mut();
        let can_take = |connection: &PooledConnection<B>| {
            (need != Need::Http1 || matches!(connection.sender, Sender::Http1(..)))
                && connection.sender.is_ready()
        };
        if need == Need::Any
            && let Some(connection) =
                shared.iter().find(|connection| now < connection.expires && can_take(connection))
        {
            return connection.join(now);
        }
        let position = idle.iter().rposition(|connection| can_take(connection))?;
        let is_safe = now < idle[position].idle_since + self.backend.idle_limit.safe();
        is_safe.then(|| begin_use(shared, idle.remove(position), need))
    }

    /// A new connection for one call. Calls that arrive together share one, if it will be HTTP/2.
    pub(super) async fn take_new(&self, need: Need) -> Result<Box<PooledConnection<B>>, OpenError> {
        let open = async || -> io::Result<Box<PooledConnection<B>>> {
            let connection =
                self.connect(if need == Need::Http1 { Offer::Http1 } else { Offer::Any }).await?;
            Ok(begin_use(&mut self.state.borrow_mut().shared, connection, need))
        };
        if need == Need::Any && self.streams.get() > 1 {
            let mut own = None;
            let opening = self.join_opening();
            let opened = opening.get_or_init(|| async {
                own.insert(open().await).as_ref().map(drop).map_err(io::Error::to_string)
            });
            let opened = opened.await.clone();
            if let Some(own) = own {
                return own.map_err(OpenError::Own);
            }
            opened.map_err(OpenError::Shared)?;
            if let Some(connection) = self.take(need, Instant::now()) {
                return Ok(connection);
            }
        }
        open().await.map_err(OpenError::Own)
    }

    /// The opening that is under way, or a new one if that has as many calls as it can take.
    fn join_opening(&self) -> Rc<Opening> {
        // Each waiting call holds one `Rc`, and so does this check.
        let has_room = |opening: &Rc<Opening>| {
            !opening.initialized() && Rc::strong_count(opening) <= self.streams.get()
        };
        let opening = self.opening.borrow().upgrade().filter(has_room).unwrap_or_default();
        self.opening.replace(Rc::downgrade(&opening));
        opening
    }

    /// Takes back a call's connection. `is_whole` says that the answer has been read to its end.
    ///
    /// A call that has a connection to itself is cancelled by closing that connection. On a shared one,
    /// hyper resets only the call's own stream.
    pub(super) fn give_back(
        &self,
        connection: Box<PooledConnection<B>>,
        is_whole: bool,
        now: Instant,
    ) {
        match &connection.sender {
            Sender::Http2(multiplexed) if multiplexed.sharers.get() > 0 => {
                multiplexed.sharers.update(|sharers| sharers - 1);
                if multiplexed.sharers.get() == 0 {
                    self.stop_sharing(connection.task, now);
                }
            }
            _ if is_whole => self.put(connection, now),
            _ => self.close(&connection),
        }
    }

    fn stop_sharing(&self, task: usize, now: Instant) {
        let unused =
            self.state.borrow_mut().shared.extract_if(.., |shared| shared.task == task).next();
        if let Some(unused) = unused {
            self.put(unused, now);
        }
    }

    /// Has the HTTP/2 connection that this call is on take no further calls.
    pub(super) fn retire(&self, connection: &PooledConnection<B>, now: Instant) {
        let shared = &mut self.state.borrow_mut().shared;
        if let Some(shared) = shared.iter_mut().find(|shared| shared.task == connection.task) {
            shared.expires = now;
        }
    }

    /// Keeps a connection that no call is using.
    pub(super) fn put(&self, mut connection: Box<PooledConnection<B>>, now: Instant) {
        let PoolState { idle, tasks, .. } = &mut *self.state.borrow_mut();
        if now < connection.expires && !connection.sender.is_closed() && idle.len() < MAX_IDLE {
            if let Sender::Http2(multiplexed) = &connection.sender {
                self.streams.set(multiplexed.allowed_streams().max(1));
            }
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

    pub(super) async fn connect(&self, offer: Offer) -> io::Result<Box<PooledConnection<B>>> {
        let (sender, task) =
            Sender::open(&self.backend, &self.host_header, offer, self.streams.get()).await?;
        if offer == Offer::Any && matches!(sender, Sender::Http1(..)) {
            self.streams.set(1);
        }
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

impl<B: Payload> PooledConnection<B> {
    /// One more call's handle on an HTTP/2 connection, which has been idle since `idle_since`.
    /// `None` for HTTP/1.
    fn join(&self, idle_since: Instant) -> Option<Box<Self>> {
        let Sender::Http2(multiplexed) = &self.sender else { return None };
        multiplexed.sharers.update(|sharers| sharers + 1);
        Some(Box::new(Self { sender: Sender::Http2(multiplexed.clone()), idle_since, ..*self }))
    }
}

/// Gives a call an unused connection. One that can be shared also goes where others can join it.
fn begin_use<B: Payload>(
    shared: &mut Connections<B>,
    connection: Box<PooledConnection<B>>,
    need: Need,
) -> Box<PooledConnection<B>> {
    let handle = if need == Need::Any { connection.join(connection.idle_since) } else { None };
    let Some(handle) = handle else { return connection };
    shared.push(connection);
    handle
}

impl<B: Payload> Drop for Pool<B> {
    fn drop(&mut self) {
        for task in self.state.get_mut().tasks.drain() {
            task.abort();
        }
    }
}

fn abort<B: Payload>(tasks: &mut Slab<AbortHandle>, connection: &PooledConnection<B>) {
    if let Some(task) = tasks.try_remove(connection.task) {
        task.abort();
    }
}
