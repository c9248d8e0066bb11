//! The body of an answer, on its way to the caller.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Instant, Sleep, sleep};

use super::upload::Upload;
use crate::backend::Lease;

pub type Part = Result<Frame<Bytes>, RelayError>;

/// Either makes hyper break the caller's stream, so that it cannot pass for a whole one.
#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error("the backend's answer broke off: {0}")]
    Broken(#[from] hyper::Error),
    #[error("the backend's answer has stalled")]
    Stalled,
}

#[derive(Default)]
pub struct Relay {
    /// What was read ahead, or the federator's own text.
    held: VecDeque<Part>,
    /// `None` once the backend has sent everything.
    rest: Option<Rest>,
}

struct Rest {
    body: Incoming,
    lease: Lease<Upload>,
    /// How long the backend may be quiet.
    patience: Duration,
    /// Made only when it first is, which most answers never are.
    timer: Option<Pin<Box<Sleep>>>,
    is_timing: bool,
}

impl Relay {
    pub fn text(text: impl Into<Bytes>) -> Self {
        Self { held: [Ok(Frame::data(text.into()))].into(), rest: None }
    }

    pub fn new(body: Incoming, lease: Lease<Upload>, patience: Duration) -> Self {
        let rest = Rest { body, lease, patience, timer: None, is_timing: false };
        let mut relay = Self { held: VecDeque::new(), rest: Some(rest) };
        relay.finish_if(|rest| rest.body.is_end_stream());
        relay
    }

    /// Reads one more part, and holds it for the caller. `None` at the end.
    pub async fn read_ahead(&mut self) -> Option<&Part> {
        let part = std::future::poll_fn(|context| self.poll_backend(context)).await?;
        self.held.push_back(part);
        self.held.back()
    }

    fn poll_backend(&mut self, context: &mut Context<'_>) -> Poll<Option<Part>> {
        let Some(rest) = &mut self.rest else { return Poll::Ready(None) };
        let part = ready!(rest.poll(context));
        match &part {
            Some(Err(_)) => self.rest = None,
            Some(Ok(frame)) => {
                self.finish_if(|rest| frame.is_trailers() || rest.body.is_end_stream());
            }
            None => self.finish_if(|_| true),
        }
        Poll::Ready(part)
    }

    fn finish_if(&mut self, is_whole: impl FnOnce(&mut Rest) -> bool) {
        if let Some(rest) = self.rest.take_if(is_whole) {
            rest.lease.finish();
        }
    }
}

impl Rest {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Option<Part>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            self.is_timing = false;
            self.lease.backend().health.heard();
            return Poll::Ready(frame.map(|frame| Ok(frame?)));
        }
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.patience)));
        if !std::mem::replace(&mut self.is_timing, true) {
            timer.as_mut().reset(Instant::now() + self.patience);
        }
        timer.as_mut().poll(context).map(|()| Some(Err(RelayError::Stalled)))
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = RelayError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Part>> {
        match self.held.pop_front() {
            Some(part) => Poll::Ready(Some(part)),
            None => self.poll_backend(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_empty() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let held = |part: &Part| Some(part.as_ref().ok()?.data_ref()?.len() as u64);
        let rest = self.rest.as_ref().map_or(Some(0), |rest| rest.body.size_hint().exact());
        let total: Option<u64> = self.held.iter().map(held).chain([rest]).sum();
        total.map(SizeHint::with_exact).unwrap_or_default()
    }
}
