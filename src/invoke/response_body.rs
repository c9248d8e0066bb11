//! The body of an answer, on its way to the caller.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Instant, Sleep, sleep};

use super::limits::LimitPermit;
use super::replay::ReplayReader;
use crate::backend::Lease;
use crate::telemetry::Shard;

pub type FrameResult = Result<Frame<Bytes>, ResponseError>;

/// Why an answer's body ended early. hyper then breaks the caller's stream, so that a cut answer
/// cannot pass for a whole answer.
#[derive(Debug, thiserror::Error)]
pub enum ResponseError {
    #[error("the backend's answer broke off: {0}")]
    Broken(#[from] hyper::Error),
    #[error("the backend's answer has stalled")]
    Stalled,
}

/// The body that a caller gets: a backend's stream, or the federator's own text.
///
/// A stream holds the backend's lease and the call's permit until the backend has sent everything.
/// Only a stream that ends whole finishes its lease; any other drops it.
#[derive(Default)]
pub struct ResponseBody {
    /// What was read ahead, or the federator's own text.
    buffered: VecDeque<FrameResult>,
    /// `None` once the backend has sent everything.
    upstream: Option<Upstream>,
}

struct Upstream {
    body: Incoming,
    lease: Lease<ReplayReader>,
    /// How long the backend may be quiet.
    timeout: Duration,
    /// Made when the backend first goes quiet, which in most answers never happens.
    timer: Option<Pin<Box<Sleep>>>,
    is_timing: bool,
    permit: Option<LimitPermit>,
    /// Where to count a break, and under which revision.
    counted: Option<(Arc<Shard>, u64)>,
}

impl ResponseBody {
    pub fn text(text: impl Into<Bytes>) -> Self {
        Self { buffered: [Ok(Frame::data(text.into()))].into(), upstream: None }
    }

    pub fn new(body: Incoming, lease: Lease<ReplayReader>, timeout: Duration) -> Self {
        let upstream = Upstream {
            body,
            lease,
            timeout,
            timer: None,
            is_timing: false,
            permit: None,
            counted: None,
        };
        let mut relay = Self { buffered: VecDeque::new(), upstream: Some(upstream) };
        relay.finish_if(|upstream| upstream.body.is_end_stream());
        relay
    }

    /// Keeps the call within its limit until the backend has sent everything.
    pub fn hold(&mut self, permit: LimitPermit) {
        if let Some(upstream) = &mut self.upstream {
            upstream.permit = Some(permit);
        }
    }

    /// Arranges for a later break to be counted as an error, since the answer's head counts as
    /// good.
    pub fn count_a_break(&mut self, shard: &Arc<Shard>, revision: u64) {
        if let Some(upstream) = &mut self.upstream {
            upstream.counted = Some((shard.clone(), revision));
        }
    }

    /// Reads one more part, and holds it for the caller. `None` at the end.
    pub async fn read_ahead(&mut self) -> Option<&FrameResult> {
        let part = std::future::poll_fn(|context| self.poll_backend(context)).await?;
        self.buffered.push_back(part);
        self.buffered.back()
    }

    fn poll_backend(&mut self, context: &mut Context<'_>) -> Poll<Option<FrameResult>> {
        let Some(upstream) = &mut self.upstream else { return Poll::Ready(None) };
        let part = ready!(upstream.poll(context));
        match &part {
            Some(Err(_)) => {
                if let Some((shard, revision)) = &upstream.counted {
                    shard.break_answer(*revision, &upstream.lease.backend().name);
                }
                self.upstream = None;
            }
            Some(Ok(frame)) => {
                self.finish_if(|upstream| frame.is_trailers() || upstream.body.is_end_stream());
            }
            None => self.finish_if(|_| true),
        }
        Poll::Ready(part)
    }

    fn finish_if(&mut self, is_whole: impl FnOnce(&mut Upstream) -> bool) {
        if let Some(upstream) = self.upstream.take_if(is_whole) {
            upstream.lease.finish();
        }
    }
}

impl Upstream {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Option<FrameResult>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) {
            self.is_timing = false;
            self.lease.backend().health.heard();
            return Poll::Ready(frame.map(|frame| Ok(frame?)));
        }
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.timeout)));
        if !self.is_timing {
            self.is_timing = true;
            timer.as_mut().reset(Instant::now() + self.timeout);
        }
        timer.as_mut().poll(context).map(|()| Some(Err(ResponseError::Stalled)))
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = ResponseError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<FrameResult>> {
        match self.buffered.pop_front() {
            Some(part) => Poll::Ready(Some(part)),
            None => self.poll_backend(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.buffered.is_empty() && self.upstream.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        let buffered = |part: &FrameResult| Some(part.as_ref().ok()?.data_ref()?.len() as u64);
        let upstream =
            self.upstream.as_ref().map_or(Some(0), |upstream| upstream.body.size_hint().exact());
        let total: Option<u64> = self.buffered.iter().map(buffered).chain([upstream]).sum();
        total.map(SizeHint::with_exact).unwrap_or_default()
    }
}
