//! The body of an answer, on its way to the caller.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Instant, Sleep, sleep};

use super::limits::LimitPermit;
use super::record::CallRecord;
use super::replay::ReplayReader;
use crate::backend::Lease;
use crate::policy::outcome::BodyEnd;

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
/// A stream holds the backend's lease, and the call's permit and record, until the backend has sent
/// everything. Only a stream that ends whole finishes its lease; any other drops it.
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
    record: Option<Box<CallRecord>>,
}

/// HTTP/2 may mark a body's end in a later frame than the last of the bytes that it has declared.
pub fn has_ended(body: &Incoming) -> bool {
    body.is_end_stream() || body.size_hint().exact() == Some(0)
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
            record: None,
        };
        let mut relay = Self { buffered: VecDeque::new(), upstream: Some(upstream) };
        if relay.upstream.as_ref().is_some_and(|upstream| has_ended(&upstream.body)) {
            relay.end(BodyEnd::Whole);
        }
        relay
    }

    /// Keeps the call within its limit until the backend has sent everything.
    pub fn hold(&mut self, permit: LimitPermit) {
        if let Some(upstream) = &mut self.upstream {
            upstream.permit = Some(permit);
        }
    }

    /// Has the call end when this body does.
    ///
    /// A body that has already ended was empty, or is that of an error and was read ahead. An
    /// error's status alone decides its outcome.
    pub fn take_over(&mut self, record: Box<CallRecord>) {
        match &mut self.upstream {
            Some(upstream) => upstream.record = Some(record),
            None => record.end_answer(BodyEnd::Whole, Instant::now()),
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
            Some(Ok(frame)) if frame.is_data() && !has_ended(&upstream.body) => {}
            Some(Ok(_)) | None => self.end(BodyEnd::Whole),
            Some(Err(ResponseError::Broken(_))) => self.end(BodyEnd::Broken),
            Some(Err(ResponseError::Stalled)) => self.end(BodyEnd::Stalled),
        }
        Poll::Ready(part)
    }

    fn end(&mut self, end: BodyEnd) {
        let Some(Upstream { lease, record, .. }) = self.upstream.take() else { return };
        let now = Instant::now();
        if matches!(end, BodyEnd::Whole) {
            lease.finish(now);
        }
        if let Some(record) = record {
            record.end_answer(end, now);
        }
    }
}

impl Upstream {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Option<FrameResult>> {
        let flow = self.record.as_mut().and_then(|record| record.flow());
        let next_frame = |context: &mut Context<'_>| Pin::new(&mut self.body).poll_frame(context);
        if let Poll::Ready(frame) = self.lease.poll_body(context, next_frame) {
            self.is_timing = false;
            if let Some(flow) = flow {
                flow.resume();
            }
            self.lease.backend().health.heard();
            return Poll::Ready(frame.map(|frame| Ok(frame?)));
        }
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.timeout)));
        if !self.is_timing {
            self.is_timing = true;
            let now = Instant::now();
            timer.as_mut().reset(now + self.timeout);
            if let Some(flow) = flow {
                flow.pause(now);
            }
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
