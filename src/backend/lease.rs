//! One call's hold on a backend: its permit within `max_inflight`, and its connection.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::Backend;
use super::message::Payload;
use super::multiplexed::was_refused;
use super::pool::{Need, OpenError, Pool, PooledConnection};
use crate::source::root_cause;

/// A call that has been turned away this often stops sharing, and gets a connection of its own.
const MAX_SHARED_REFUSALS: u32 = 2;
/// How often one attempt may be turned away by a new connection of its own.
const MAX_FRESH_REFUSALS: u32 = 2;

/// If a call gives up after this long without an answer, its HTTP/2 connection may be wedged. The
/// calls that share that connection go on, but no new call joins them.
const SUSPECT_AFTER: Duration = Duration::from_secs(1);

/// One call's permit and connection. Dropping the lease gives the permit back, and cancels the call.
/// Only [`Lease::finish`] returns an HTTP/1 connection to the pool.
pub struct Lease<B: Payload> {
    pool: Rc<Pool<B>>,
    connection: Option<Box<PooledConnection<B>>>,
    /// Set while the request waits for its answer's head.
    unanswered_since: Option<Instant>,
}

/// Why a call got no answer, and whether the function may have run all the same.
#[derive(Debug)]
pub enum SendError {
    /// The call's own connection could not be opened.
    NeverSent(io::Error),
    /// The call was not sent either, but its failure must not count against the backend.
    NoStream(String),
    MaybeSent {
        cause: String,
        /// How long the connection had been idle. `None` if it was a new one.
        idle_for: Option<Duration>,
    },
}

impl<B: Payload> Lease<B> {
    /// Calls `request` each time that a connection is ready for it. A request that a connection has
    /// provably not passed on goes to another connection, unless `request` can make no further one.
    pub async fn send(
        &mut self,
        mut need: Need,
        mut request: impl FnMut() -> Option<Request<B>>,
        now: Instant,
    ) -> Result<Response<Incoming>, SendError> {
        let link_epoch = self.pool.state.borrow().link_epoch;
        let (mut refusals, mut fresh_refusals) = (0, 0);
        loop {
            let pooled = self.pool.take(need, now);
            let idle_since = pooled.as_ref().map(|connection| connection.idle_since);
            let connection = match pooled {
                Some(connection) => connection,
                None => Box::pin(self.connect(need)).await?,
            };
            let connection = self.connection.insert(connection);
            let Some(request) = request() else {
                let cause = "it refused the stream, and the body cannot be sent again";
                return Err(SendError::NoStream(cause.to_owned()));
            };
            self.unanswered_since = Some(now);
            let sent = connection.sender.send(request).await;
            self.unanswered_since = None;
            let failure = match sent {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            let is_unwritten = failure.message().is_some();
            let error = failure.into_error();
            // A connection that other calls were using has been idle for no time. It says nothing of
            // how long an idle connection lasts.
            let idle_for = idle_since.map(|since| now.saturating_duration_since(since));
            let idle_for = idle_for.filter(|idle_for| !idle_for.is_zero());
            if !is_unwritten && !was_refused(&error) {
                return Err(self.explain(&error, link_epoch, idle_for));
            }
            self.pool.retire(connection, now);
            self.disconnect();
            // A shared connection may have used up its requests on other calls.
            fresh_refusals += u32::from(idle_since.is_none() && need != Need::Any);
            refusals += 1;
            if need == Need::Any && refusals == MAX_SHARED_REFUSALS {
                need = Need::Unshared;
            }
            if fresh_refusals == MAX_FRESH_REFUSALS {
                let cause = format!("its new connections take no request: {}", root_cause(&error));
                return Err(SendError::NeverSent(io::Error::other(cause)));
            }
            if is_unwritten && let Some(idle_for) = idle_for {
                self.backend().idle_limit.saw_closed(idle_for);
            }
        }
    }

    async fn connect(&self, need: Need) -> Result<Box<PooledConnection<B>>, SendError> {
        let connection = self.pool.take_new(need).await.map_err(|error| match error {
            OpenError::Own(error) => SendError::NeverSent(error),
            OpenError::Shared(cause) => SendError::NoStream(cause),
        })?;
        self.backend().count_cold_call();
        Ok(connection)
    }

    #[cold]
    fn explain(
        &self,
        error: &hyper::Error,
        link_epoch: u64,
        idle_for: Option<Duration>,
    ) -> SendError {
        let cause = if self.backend().health.link_epoch() == link_epoch {
            root_cause(error)
        } else {
            "the backend stopped answering".to_owned()
        };
        SendError::MaybeSent { cause, idle_for }
    }

    /// Polls the answer's body, and with it the connection that the body comes over.
    pub fn poll_body<T>(
        &self,
        context: &mut Context<'_>,
        mut body: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        match &self.connection {
            Some(connection) => connection.sender.poll_body(context, body),
            None => body(context),
        }
    }

    /// `None` if the backend is at its `max_inflight`.
    pub fn new(pool: &Rc<Pool<B>>, max_inflight: Option<u32>) -> Option<Self> {
        pool.backend.admit(max_inflight).then(|| Self {
            pool: pool.clone(),
            connection: None,
            unanswered_since: None,
        })
    }

    pub fn backend(&self) -> &Arc<Backend> {
        &self.pool.backend
    }

    /// The answer has been read whole, so the connection may carry another call.
    pub fn finish(mut self, now: Instant) {
        if let Some(connection) = self.connection.take() {
            self.pool.give_back(connection, true, now);
        }
    }

    /// After an upgrade the connection is driven by `task`, which a cut link must end.
    pub fn hand_over(&self, task: AbortHandle) {
        let tasks = &mut self.pool.state.borrow_mut().tasks;
        if let Some(connection) = &self.connection
            && let Some(driver) = tasks.get_mut(connection.task)
        {
            *driver = task;
        }
    }

    fn disconnect(&mut self) {
        if let Some(connection) = self.connection.take() {
            let now = Instant::now();
            if self.unanswered_since.is_some_and(|since| now > since + SUSPECT_AFTER) {
                self.pool.retire(&connection, now);
            }
            self.pool.give_back(connection, false, now);
        }
    }
}

impl<B: Payload> Drop for Lease<B> {
    fn drop(&mut self) {
        self.disconnect();
        self.pool.backend.release();
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use http_body_util::Empty;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::super::over_http;
    use super::*;
    use crate::source;

    #[tokio::test]
    async fn a_call_that_meets_a_close_says_how_long_its_connection_was_idle() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let file = format!("auth: none\nbackends: {{a: {{url: 'http://{address}'}}}}");
        let config = source::load_offline(file.as_bytes()).unwrap();
        let backend = Arc::new(Backend::new(&config.backends[0], &config, &over_http()));
        backend.idle_limit.saw_open(Duration::from_secs(30));

        let answers_once = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
            stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
        };
        let calls = tokio::task::LocalSet::new();
        let calls = calls.run_until(async {
            let pool = Rc::new(Pool::<Empty<Bytes>>::new(backend.clone()));
            let mut first = Lease::new(&pool, None).unwrap();
            first.send(Need::Any, || Some(Request::default()), Instant::now()).await.unwrap();
            let now = Instant::now();
            first.finish(now);
            let later = now + Duration::from_secs(2);
            Lease::new(&pool, None)
                .unwrap()
                .send(Need::Any, || Some(Request::default()), later)
                .await
        });
        let ((), second) = tokio::join!(answers_once, calls);
        let Err(SendError::MaybeSent { idle_for, .. }) = second else { panic!("{second:?}") };
        assert_eq!(idle_for, Some(Duration::from_secs(2)));
    }
}
