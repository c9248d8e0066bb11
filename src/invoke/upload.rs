//! A request's body, which streams to one attempt while its start is kept for the next.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::Instant;

use super::budget::ReplayMemory;

pub const MAX_KEPT_BYTES: usize = 1 << 20;

/// The caller's body. `None` if there is none.
pub struct Source(Option<Rc<RefCell<Tape>>>);

/// One attempt's reading of it.
pub struct Upload {
    tape: Option<Rc<RefCell<Tape>>>,
    attempt: u32,
    sent: usize,
    has_sent_trailers: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum UploadError {
    #[error("the caller's body broke off")]
    Broken,
    #[error("a later attempt has taken over")]
    Superseded,
}

struct Tape {
    body: Incoming,
    length: Option<u64>,
    /// A copy, since a slice would pin the connection's whole buffer. `None` once it overflows.
    kept: Option<BytesMut>,
    read: usize,
    trailers: Option<HeaderMap>,
    has_ended: bool,
    is_broken: bool,
    /// Only the latest may read.
    attempt: u32,
    /// When a later part arrived, so that an upload which flows is not cut by the deadline.
    last_progress: Option<Instant>,
    memory: Rc<ReplayMemory>,
}

impl Source {
    pub fn new(body: Incoming, memory: &Rc<ReplayMemory>) -> Self {
        if body.is_end_stream() {
            return Self(None);
        }
        let length = body.size_hint().exact();
        let may_fit = length.is_none_or(|length| length <= MAX_KEPT_BYTES as u64);
        Self(Some(Rc::new(RefCell::new(Tape {
            body,
            length,
            kept: may_fit.then(BytesMut::new),
            read: 0,
            trailers: None,
            has_ended: false,
            is_broken: false,
            attempt: 0,
            last_progress: None,
            memory: memory.clone(),
        }))))
    }

    /// The body from its start, for a new attempt. `None` if that has not been kept.
    pub fn upload(&self) -> Option<Upload> {
        let attempt = self.0.as_ref().map_or(0, |tape| {
            let mut tape = tape.borrow_mut();
            tape.attempt += 1;
            tape.attempt
        });
        let upload = Upload { tape: self.0.clone(), attempt, sent: 0, has_sent_trailers: false };
        self.can_replay().then_some(upload)
    }

    pub fn can_replay(&self) -> bool {
        self.look(|tape| tape.read == 0 || tape.kept.is_some()).unwrap_or(true)
    }

    pub fn is_broken(&self) -> bool {
        self.look(|tape| tape.is_broken).unwrap_or(false)
    }

    pub fn has_unknown_length(&self) -> bool {
        self.look(|tape| tape.length.is_none()).unwrap_or(false)
    }

    pub fn last_progress(&self) -> Option<Instant> {
        self.look(|tape| tape.last_progress).flatten()
    }

    fn look<T>(&self, at: impl FnOnce(&Tape) -> T) -> Option<T> {
        self.0.as_ref().map(|tape| at(&tape.borrow()))
    }
}

impl Tape {
    fn record(&mut self, data: &[u8]) {
        if self.read > 0 {
            self.last_progress = Some(Instant::now());
        }
        self.read += data.len();
        match &mut self.kept {
            Some(kept) if self.read <= MAX_KEPT_BYTES && self.memory.take(data.len()) => {
                kept.extend_from_slice(data);
            }
            _ => self.discard(),
        }
    }

    fn discard(&mut self) {
        self.memory.give_back(self.kept.take().map_or(0, |kept| kept.len()));
    }
}

impl Drop for Tape {
    fn drop(&mut self) {
        self.discard();
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = UploadError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, UploadError>>> {
        let Self { tape: Some(tape), attempt, sent, has_sent_trailers } = self.get_mut() else {
            return Poll::Ready(None);
        };
        let tape = &mut *tape.borrow_mut();
        if tape.attempt != *attempt {
            return Poll::Ready(Some(Err(UploadError::Superseded)));
        }
        if let Some(kept) = tape.kept.as_ref().filter(|kept| *sent < kept.len()) {
            let unsent = Bytes::copy_from_slice(&kept[std::mem::replace(sent, kept.len())..]);
            return Poll::Ready(Some(Ok(Frame::data(unsent))));
        }
        if !tape.has_ended {
            match ready!(Pin::new(&mut tape.body).poll_frame(context)) {
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(data) => {
                        tape.record(&data);
                        *sent += data.len();
                        return Poll::Ready(Some(Ok(Frame::data(data))));
                    }
                    Err(frame) => tape.trailers = frame.into_trailers().ok(),
                },
                Some(Err(_)) => tape.is_broken = true,
                None => {}
            }
            tape.has_ended = true;
        }
        if tape.is_broken {
            return Poll::Ready(Some(Err(UploadError::Broken)));
        }
        let is_due = !std::mem::replace(has_sent_trailers, true);
        Poll::Ready(tape.trailers.clone().filter(|_| is_due).map(Frame::trailers).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.size_hint().exact() == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        match self.tape.as_ref().map_or(Some(0), |tape| tape.borrow().length) {
            Some(length) => SizeHint::with_exact(length.saturating_sub(self.sent as u64)),
            None => SizeHint::default(),
        }
    }
}
