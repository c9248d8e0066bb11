//! A request's body, which streams to one attempt while its start is kept for the next.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::Instant;

use super::budget::ReplayMemory;
use crate::policy::outcome::Upload;

pub const MAX_KEPT_BYTES: usize = 1 << 20;

/// The caller's body, which the call owns and its attempts read in turn. It holds `None` if the
/// request has no body.
///
/// What an attempt reads is also kept, up to [`MAX_KEPT_BYTES`] and as far as the worker's
/// [`ReplayMemory`] allows. The next attempt gets the kept bytes, then the rest of the stream. Once
/// a byte has been read and not kept, no further attempt is possible.
///
/// A clone is another handle on the same body.
#[derive(Clone)]
pub struct ReplayBody(Option<Rc<RefCell<ReplayBuffer>>>);

/// One attempt's reading of a [`ReplayBody`], from its start. After the next
/// [`ReplayBody::rewind`], it gives [`ReplayError::Superseded`].
#[derive(Default)]
pub struct ReplayReader {
    buffer: Option<Rc<RefCell<ReplayBuffer>>>,
    attempt: u32,
    sent: usize,
    has_sent_trailers: bool,
}

/// Why an attempt cannot read the rest of the caller's body.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("the caller's body broke off")]
    Broken,
    #[error("a later attempt has taken over")]
    Superseded,
}

struct ReplayBuffer {
    /// The caller's stream. `None` once the stream has ended.
    body: Option<Incoming>,
    length: Option<u64>,
    /// The bytes read so far, or `None` once they no longer fit. They are copied, since a slice
    /// would keep the connection's whole buffer alive.
    kept: Option<BytesMut>,
    read: usize,
    trailers: Option<HeaderMap>,
    is_broken: bool,
    /// Whether the last attempt to read found nothing.
    awaits_caller: bool,
    /// The number of the latest attempt, which alone may read.
    attempt: u32,
    /// When the caller's latest part arrived, so that the deadline does not cut an upload
    /// which still flows.
    last_progress: Option<Instant>,
    memory: Rc<ReplayMemory>,
}

impl ReplayBody {
    pub fn new(body: Incoming, memory: &Rc<ReplayMemory>) -> Self {
        if body.is_end_stream() {
            return Self(None);
        }
        let length = body.size_hint().exact();
        let may_fit = length.is_none_or(|length| length <= MAX_KEPT_BYTES as u64);
        let mut buffer = ReplayBuffer::new(length, memory);
        buffer.body = Some(body);
        if !may_fit {
            buffer.kept = None;
        }
        Self(Some(Rc::new(RefCell::new(buffer))))
    }

    /// A body that is already complete, for a call that the federator makes itself. It must be kept
    /// however much the callers' bodies take, so it has a budget of its own.
    pub fn whole(bytes: &[u8]) -> Self {
        let memory = Rc::new(ReplayMemory::share_of(1));
        let mut buffer = ReplayBuffer::new(Some(bytes.len() as u64), &memory);
        buffer.record(bytes);
        Self(Some(Rc::new(RefCell::new(buffer))))
    }

    /// The body from its start, once [`Self::rewind`] has allowed it.
    pub fn reader(&self) -> ReplayReader {
        let attempt = self.look(|buffer| buffer.attempt).unwrap_or(0);
        ReplayReader { buffer: self.0.clone(), attempt, sent: 0, has_sent_trailers: false }
    }

    /// Stops the last attempt from reading on. Returns whether another can have the whole body.
    pub fn rewind(&self) -> bool {
        if let Some(buffer) = &self.0 {
            buffer.borrow_mut().attempt += 1;
        }
        self.can_replay()
    }

    pub fn can_replay(&self) -> bool {
        self.look(|buffer| buffer.read == 0 || buffer.kept.is_some()).unwrap_or(true)
    }

    /// The function has answered, so nothing need be kept for another attempt.
    pub fn stop_keeping(&self) {
        if let Some(buffer) = &self.0 {
            buffer.borrow_mut().discard();
        }
    }

    /// How far the upload has come, for an attempt that began at `started`.
    pub fn progress(&self, started: Instant) -> Upload {
        let Some(buffer) = &self.0 else { return Upload::Complete(Duration::ZERO) };
        let buffer = buffer.borrow();
        if buffer.is_broken {
            Upload::Broken
        } else if buffer.body.is_none() || buffer.length == Some(buffer.read as u64) {
            Upload::Complete(buffer.last_progress.unwrap_or(started) - started)
        } else if buffer.awaits_caller {
            Upload::AwaitsCaller
        } else {
            Upload::AwaitsBackend
        }
    }

    /// All that has been read. `None` if some of it could not be kept.
    pub fn kept(&self) -> Option<Bytes> {
        let kept = self.look(|buffer| buffer.kept.as_deref().map(Bytes::copy_from_slice));
        kept.unwrap_or(Some(Bytes::new()))
    }

    pub fn bytes_read(&self) -> usize {
        self.look(|buffer| buffer.read).unwrap_or(0)
    }

    /// The length that the caller has declared for a body.
    pub fn length(&self) -> Option<u64> {
        self.look(|buffer| buffer.length).flatten()
    }

    pub fn has_unknown_length(&self) -> bool {
        self.look(|buffer| buffer.length.is_none()).unwrap_or(false)
    }

    pub fn last_progress(&self) -> Option<Instant> {
        self.look(|buffer| buffer.last_progress).flatten()
    }

    fn look<T>(&self, at: impl FnOnce(&ReplayBuffer) -> T) -> Option<T> {
        self.0.as_ref().map(|buffer| at(&buffer.borrow()))
    }
}

impl ReplayBuffer {
    fn new(length: Option<u64>, memory: &Rc<ReplayMemory>) -> Self {
        Self {
            body: None,
            length,
            kept: Some(BytesMut::new()),
            read: 0,
            trailers: None,
            is_broken: false,
            awaits_caller: false,
            attempt: 0,
            last_progress: None,
            memory: memory.clone(),
        }
    }

    fn record(&mut self, data: &[u8]) {
        self.read += data.len();
        match &mut self.kept {
            Some(kept) if self.read <= MAX_KEPT_BYTES && self.memory.take(data.len()) => {
                kept.extend_from_slice(data);
            }
            _ => self.discard(),
        }
    }

    fn discard(&mut self) {
        if let Some(kept) = self.kept.take() {
            self.memory.give_back(kept.len());
        }
    }
}

impl Drop for ReplayBuffer {
    fn drop(&mut self) {
        self.discard();
    }
}

impl Body for ReplayReader {
    type Data = Bytes;
    type Error = ReplayError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, ReplayError>>> {
        let Self { buffer: Some(buffer), attempt, sent, has_sent_trailers } = self.get_mut() else {
            return Poll::Ready(None);
        };
        let buffer = &mut *buffer.borrow_mut();
        let has_lost_bytes = *sent < buffer.read && buffer.kept.is_none();
        if buffer.attempt != *attempt || has_lost_bytes {
            return Poll::Ready(Some(Err(ReplayError::Superseded)));
        }
        if let Some(kept) = buffer.kept.as_ref().filter(|kept| *sent < kept.len()) {
            let unsent = Bytes::copy_from_slice(&kept[*sent..]);
            *sent = kept.len();
            return Poll::Ready(Some(Ok(Frame::data(unsent))));
        }
        if let Some(body) = &mut buffer.body {
            buffer.awaits_caller = true;
            let frame = ready!(Pin::new(body).poll_frame(context));
            buffer.awaits_caller = false;
            buffer.last_progress = Some(Instant::now());
            match frame {
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(data) => {
                        buffer.record(&data);
                        *sent += data.len();
                        return Poll::Ready(Some(Ok(Frame::data(data))));
                    }
                    Err(frame) => buffer.trailers = frame.into_trailers().ok(),
                },
                Some(Err(_)) => buffer.is_broken = true,
                None => {}
            }
            buffer.body = None;
        }
        if buffer.is_broken {
            return Poll::Ready(Some(Err(ReplayError::Broken)));
        }
        if *has_sent_trailers {
            return Poll::Ready(None);
        }
        *has_sent_trailers = true;
        Poll::Ready(buffer.trailers.clone().map(Frame::trailers).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match self.buffer.as_ref().map_or(Some(0), |buffer| buffer.borrow().length) {
            Some(length) => SizeHint::with_exact(length.saturating_sub(self.sent as u64)),
            None => SizeHint::default(),
        }
    }
}
