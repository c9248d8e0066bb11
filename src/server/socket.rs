//! A client's stream, which reports its reads and writes to the connection's [`Activity`].

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::Activity;
use super::head::HeadScan;
use super::linger::Linger;
use super::permit::ConnectionPermit;

const MAX_JOINED_BYTES: usize = 8 << 10;

thread_local! {
    /// One buffer for all of a worker's connections, so that it stays in the processor's cache.
    static JOINED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Wraps a client's plain or decrypted stream for hyper. It tells the connection's [`Activity`] of
/// each read and write, and scans HTTP/1 heads as they arrive.
pub struct Socket<S> {
    stream: S,
    activity: Arc<Activity>,
    /// `None` for HTTP/2, where bytes between requests are no sign of a head.
    head: Option<HeadScan>,
    /// What was read before hyper's present part of the connection was made.
    unread: Vec<u8>,
    /// Set once the stream is shut down while its client may still be uploading.
    linger: Option<Box<Linger>>,
    /// Held here, because a WebSocket takes the stream away from its connection.
    _permit: ConnectionPermit,
}

impl<S> Socket<S> {
    pub fn new(
        stream: S,
        activity: Arc<Activity>,
        is_http2: bool,
        permit: ConnectionPermit,
    ) -> Self {
        Self {
            stream,
            activity,
            head: (!is_http2).then(HeadScan::default),
            unread: Vec::new(),
            linger: None,
            _permit: permit,
        }
    }

    /// Takes back bytes that hyper has read, and not used.
    pub fn with_unread(mut self, bytes: &[u8]) -> Self {
        self.unread.splice(..0, bytes.iter().copied());
        self
    }
}

impl<S: AsyncRead + Unpin> Socket<S> {
    /// Ready once the client has sent something, or the stream has ended or failed.
    pub fn poll_sent(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if self.unread.is_empty() {
            let mut byte = [0];
            let mut buffer = ReadBuf::new(&mut byte);
            // After a failure, hyper's own read fails or finds the end.
            let _ = ready!(Pin::new(&mut self.stream).poll_read(context, &mut buffer));
            self.unread.extend_from_slice(buffer.filled());
        }
        Poll::Ready(())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Socket<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stream, activity, head, unread, .. } = self.get_mut();
        let before = buffer.filled().len();
        if unread.is_empty() {
            ready!(Pin::new(stream).poll_read(context, buffer))?;
        } else {
            let length = unread.len().min(buffer.remaining());
            buffer.put_slice(unread.drain(..length).as_slice());
        }
        if let Some(head) = head
            && let Some(is_start) = activity.read_head()
        {
            if is_start {
                *head = HeadScan::default();
            }
            let has_two_lengths = head.feed(&buffer.filled()[before..]);
            activity.has_two_lengths.store(has_two_lengths, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Socket<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.activity.wrote(written.is_pending());
        written
    }

    /// hyper hands over a head and its body as separate parts. Small parts are joined, since one
    /// plain write costs the kernel less than a vectored write. Large parts are spared the copy.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if parts.iter().map(|part| part.len()).sum::<usize>() <= MAX_JOINED_BYTES {
            return JOINED.with_borrow_mut(|joined| {
                joined.clear();
                for part in parts {
                    joined.extend_from_slice(part);
                }
                self.poll_write(context, joined)
            });
        }
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        self.activity.wrote(written.is_pending());
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.stream).poll_flush(context);
        self.activity.flushed(flushed.is_pending());
        flushed
    }

    /// HTTP/2 need not linger: it ends a refused upload's stream, and keeps the connection.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { stream, activity, head, linger, .. } = self.get_mut();
        if activity.stays_open.load(Relaxed) {
            return Poll::Ready(Ok(()));
        }
        activity.is_shutting_down.store(true, Relaxed);
        if linger.is_none() {
            ready!(Pin::new(&mut *stream).poll_shutdown(context))?;
            if head.is_none() || !activity.may_be_uploading.load(Relaxed) {
                return Poll::Ready(Ok(()));
            }
        }
        let linger = linger.get_or_insert_with(|| Box::new(Linger::start()));
        linger.poll_discard(Pin::new(stream), context).map(Ok)
    }
}
