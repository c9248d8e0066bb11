//! An HTTP/2 connection to a backend, which several calls share.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use http::header::HOST;
use http::uri::{Authority, Scheme};
use http::{Request, Uri, Version};
use hyper::client::conn::http2::{Builder, Connection, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::task::AbortHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connect::Stream;
use super::message::{MAX_HEAD_BYTES, Payload};

/// How many calls share a connection, unless its server allows fewer.
const MAX_STREAMS: usize = 100;
/// How much of an answer may wait here for its caller. Over 80 ms, it allows 25 MiB a second.
const STREAM_WINDOW: u32 = 2 << 20;
const MAX_FRAME_BYTES: u32 = 64 << 10;

type Dispatcher<B> = Connection<TokioIo<Stream>, B, UntilClosed>;

/// What the calls on one HTTP/2 connection share.
pub struct Multiplexed<B: Payload> {
    pub sender: RefCell<SendRequest<B>>,
    /// How many calls are sharing it. That is 0 while it is idle, or one call has it to itself.
    pub sharers: Cell<usize>,
    authority: Authority,
    /// It knows the server's limit on streams. `None` once the connection takes no more requests.
    dispatcher: Rc<RefCell<Option<Dispatcher<B>>>>,
}

/// The task that polls the dispatcher. Dropping it closes the connection, and fails its requests.
struct Keeper<B: Payload> {
    dispatcher: Rc<RefCell<Option<Dispatcher<B>>>>,
    _hypers_tasks: DropGuard,
}

impl<B: Payload> Keeper<B> {
    /// Never ready. The dispatcher ends at a GOAWAY, but the answers that are under way must go on.
    fn poll(&self, context: &mut Context<'_>) -> Poll<()> {
        let has_ended =
            |dispatcher: &mut Dispatcher<B>| Pin::new(dispatcher).poll(context).is_ready();
        self.dispatcher.borrow_mut().take_if(has_ended);
        Poll::Pending
    }
}

impl<B: Payload> Drop for Keeper<B> {
    fn drop(&mut self) {
        self.dispatcher.take();
    }
}

/// Runs hyper's tasks for one connection on this worker, and ends them all when it is closed.
#[derive(Clone)]
struct UntilClosed(CancellationToken);

impl<F: Future + 'static> hyper::rt::Executor<F> for UntilClosed {
    fn execute(&self, future: F) {
        tokio::task::spawn_local(self.0.clone().run_until_cancelled_owned(future));
    }
}

impl<B: Payload> Multiplexed<B> {
    /// Returns the connection and its task. Aborting that task closes the connection.
    pub async fn start(
        stream: Stream,
        authority: Authority,
        expected_streams: usize,
    ) -> hyper::Result<(Rc<Self>, AbortHandle)> {
        let closed = CancellationToken::new();
        let closer = closed.clone().drop_guard();
        let mut builder = Builder::new(UntilClosed(closed));
        builder
            // The connection's window has room for every stream's, so a slow reader stalls no other.
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(STREAM_WINDOW * (MAX_STREAMS as u32 + 1))
            .initial_max_send_streams(expected_streams)
            .max_frame_size(MAX_FRAME_BYTES)
            .max_header_list_size(MAX_HEAD_BYTES as u32);
        let (sender, dispatcher) = builder.handshake(TokioIo::new(stream)).await?;
        let dispatcher = Rc::new(RefCell::new(Some(dispatcher)));
        let keeper = Keeper { dispatcher: dispatcher.clone(), _hypers_tasks: closer };
        let task = tokio::task::spawn_local(poll_fn(move |context| keeper.poll(context)));
        let sender = RefCell::new(sender);
        Ok((
            Rc::new(Self { sender, sharers: Cell::new(0), authority, dispatcher }),
            task.abort_handle(),
        ))
    }

    /// How many calls it can carry at once. That is 0 once it takes no more requests.
    pub fn allowed_streams(&self) -> usize {
        let dispatcher = self.dispatcher.borrow();
        dispatcher.as_ref().map_or(0, Dispatcher::current_max_send_streams).min(MAX_STREAMS)
    }

    pub fn is_closed(&self) -> bool {
        self.sender.borrow().is_closed()
    }

    /// In HTTP/2 the host is part of the request's target.
    pub fn address(&self, request: &mut Request<B>) {
        let mut target = std::mem::take(request.uri_mut()).into_parts();
        target.scheme = Some(Scheme::HTTPS);
        target.authority = Some(self.authority.clone());
        *request.uri_mut() = Uri::from_parts(target).unwrap_or_default();
        *request.version_mut() = Version::HTTP_2;
        request.headers_mut().remove(HOST);
    }
}

/// Whether the server has said that it did not process the request: it has refused the stream, or
/// the stream is above the last one of its GOAWAY.
pub fn was_refused(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(<dyn Error>::downcast_ref::<h2::Error>);
    cause.is_some_and(|cause| {
        cause.is_remote()
            && (cause.is_go_away() || cause.reason() == Some(h2::Reason::REFUSED_STREAM))
    })
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use http_body_util::Empty;
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    #[tokio::test]
    async fn a_connection_whose_task_is_aborted_is_closed() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let test = async {
            let started = Multiplexed::<Empty<Bytes>>::start(
                Stream::Left(stream),
                Authority::from_static("a"),
                1,
            );
            let (connection, task) = started.await.unwrap();
            task.abort();
            while !task.is_finished() {
                tokio::task::yield_now().await;
            }
            assert!(connection.is_closed());
        };
        tokio::task::LocalSet::new().run_until(test).await;
    }
}
