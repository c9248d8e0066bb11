//! One call's hold on a backend: its permit within `max_inflight`, and its connection.

use std::io;
use std::rc::Rc;
use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::Backend;
use super::pool::{Payload, Pool, PooledConnection};
use crate::config::root_cause;

/// Dropping it cancels the call.
pub struct Lease<B> {
    pool: Rc<Pool<B>>,
    connection: Option<Box<PooledConnection<B>>>,
}

#[derive(Debug, thiserror::Error)]
pub enum SendError {
    #[error("cannot connect: {0}")]
    NeverSent(io::Error),
    #[error("the connection broke: {0}")]
    MaybeSent(String),
}

impl<B: Payload> Lease<B> {
    /// `request` is asked again if an idle connection has closed before any of it was written.
    pub async fn send(
        &mut self,
        mut request: impl FnMut() -> Request<B>,
        now: Instant,
    ) -> Result<Response<Incoming>, SendError> {
        let link_epoch = self.pool.state.borrow().link_epoch;
        loop {
            let idle = self.pool.take_idle(now);
            let is_reused = idle.is_some();
            let connection = match idle {
                Some(connection) => connection,
                None => Box::pin(self.connect()).await?,
            };
            match self.connection.insert(connection).sender.try_send_request(request()).await {
                Ok(response) => return Ok(response),
                Err(failure) if is_reused && failure.message().is_some() => self.disconnect(),
                Err(failure) => return Err(self.explain(failure, link_epoch)),
            }
        }
    }

    async fn connect(&self) -> Result<Box<PooledConnection<B>>, SendError> {
        let connection = self.pool.connect().await.map_err(SendError::NeverSent)?;
        self.backend().count_cold_call();
        Ok(connection)
    }

    #[cold]
    fn explain(&self, failure: TrySendError<Request<B>>, link_epoch: u64) -> SendError {
        if failure.message().is_some() {
            SendError::NeverSent(io::Error::other(failure.into_error()))
        } else if self.backend().health.link_epoch() != link_epoch {
            SendError::MaybeSent("the backend stopped answering".into())
        } else {
            SendError::MaybeSent(root_cause(&failure.into_error()))
        }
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
    pub fn finish(mut self) {
        if let Some(connection) = self.connection.take() {
            self.pool.put(connection, Instant::now());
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
