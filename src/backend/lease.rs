//! One call's hold on a backend: its permit within `max_inflight`, and its connection.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::Backend;
use super::pool::{Payload, Pool, PooledConnection};
use crate::source::root_cause;

/// One call's permit and connection. Dropping the lease gives the permit back, and cancels the call
/// by closing the connection. Only [`Lease::finish`] returns the connection to the pool.
pub struct Lease<B> {
    pool: Rc<Pool<B>>,
    connection: Option<Box<PooledConnection<B>>>,
}

/// Why a call got no answer, and whether the function may have run all the same.
#[derive(Debug)]
pub enum SendError {
    NeverSent(io::Error),
    MaybeSent {
        cause: String,
        /// How long the connection had been idle. `None` if it was a new one.
        idle_for: Option<Duration>,
    },
}

impl<B: Payload> Lease<B> {
    /// Calls `request` each time that a connection is ready for it. That is twice if an idle
    /// connection has closed before any of the request was written.
    pub async fn send(
        &mut self,
        mut request: impl FnMut() -> Request<B>,
        now: Instant,
    ) -> Result<Response<Incoming>, SendError> {
        let link_epoch = self.pool.state.borrow().link_epoch;
        loop {
            let idle = self.pool.take_idle(now);
            let idle_since = idle.as_ref().map(|connection| connection.idle_since);
            let connection = match idle {
                Some(connection) => connection,
                None => Box::pin(self.connect()).await?,
            };
            let sending = self.connection.insert(connection).sender.try_send_request(request());
            let failure = match sending.await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            let idle_for = idle_since.map(|since| now.saturating_duration_since(since));
            match idle_for {
                Some(idle_for) if failure.message().is_some() => {
                    self.backend().idle_limit.saw_closed(idle_for);
                    self.disconnect();
                }
                _ => return Err(self.explain(failure, link_epoch, idle_for)),
            }
        }
    }

    async fn connect(&self) -> Result<Box<PooledConnection<B>>, SendError> {
        let connection = self.pool.connect().await.map_err(SendError::NeverSent)?;
        self.backend().count_cold_call();
        Ok(connection)
    }

    #[cold]
    fn explain(
        &self,
        failure: TrySendError<Request<B>>,
        link_epoch: u64,
        idle_for: Option<Duration>,
    ) -> SendError {
        if failure.message().is_some() {
            return SendError::NeverSent(io::Error::other(failure.into_error()));
        }
        let cause = if self.backend().health.link_epoch() == link_epoch {
            root_cause(&failure.into_error())
        } else {
            "the backend stopped answering".to_owned()
        };
        SendError::MaybeSent { cause, idle_for }
    }
}

impl<B> Lease<B> {
    /// `None` if the backend is at its `max_inflight`.
    pub fn new(pool: &Rc<Pool<B>>, max_inflight: Option<u32>) -> Option<Self> {
        pool.backend.admit(max_inflight).then(|| Self { pool: pool.clone(), connection: None })
    }

    pub fn backend(&self) -> &Arc<Backend> {
        &self.pool.backend
    }

    /// The answer has been read whole, so the connection may carry another call.
    pub fn finish(mut self, now: Instant) {
        if let Some(connection) = self.connection.take() {
            self.pool.put(connection, now);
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
            self.pool.close(&connection);
        }
    }
}

impl<B> Drop for Lease<B> {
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
            first.send(Request::default, Instant::now()).await.unwrap();
            first.connection.as_mut().unwrap().sender.ready().await.unwrap();
            let now = Instant::now();
            first.finish(now);
            let later = now + Duration::from_secs(2);
            Lease::new(&pool, None).unwrap().send(Request::default, later).await
        });
        let ((), second) = tokio::join!(answers_once, calls);
        let Err(SendError::MaybeSent { idle_for, .. }) = second else { panic!("{second:?}") };
        assert_eq!(idle_for, Some(Duration::from_secs(2)));
    }
}
