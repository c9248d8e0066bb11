//! What the data path has seen of one attempt, before anyone is blamed.

use std::time::Duration;

use http::StatusCode;

use crate::openfaas::answer::Verdict;

/// How an attempt came to its end.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    /// The backend is at its `max_inflight`.
    AtLimit,
    /// The deadline passed before the request was sent, as while a copy wakes.
    OutOfTime,
    NoConnection,
    /// The call found no connection, which says nothing new of the backend. For example, the
    /// federator has no file descriptor left, or another call has reported the failed handshake.
    NotSent,
    /// The caller left before the request was sent.
    LeftUnsent,
    /// The connection broke before any answer.
    Lost,
    /// The deadline passed after the request was sent.
    Deadline,
    /// The caller left while it waited for the answer's head.
    Left(Wait),
    /// An answer began.
    Answered(Answer),
}

/// An answer whose head has come.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub status: StatusCode,
    /// Who gave the answer.
    pub verdict: Verdict,
    /// Whether its `Content-Type` is that of a stream of events or lines.
    pub is_stream: bool,
    pub end: BodyEnd,
    /// For how long the body waited for the caller to read.
    pub held_back: Duration,
}

/// How an answer's body came to its end.
#[derive(Clone, Copy, Debug)]
pub enum BodyEnd {
    Whole,
    Broken,
    /// The backend was quiet for the call's whole timeout.
    Stalled,
    Left(Wait),
}

/// The wait that a caller has given up.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// For how long nothing had moved but the backend's work.
    pub lasted: Duration,
    /// The function's [`Pace::limit`](super::Pace::limit). `None` until it has served a call.
    pub usual_limit: Option<Duration>,
}

/// What else is known of the attempt when it ends.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances {
    pub is_async: bool,
    /// See [`request::is_odd`](crate::openfaas::request::is_odd).
    pub is_odd_request: bool,
    /// Whether the copy was listed as ready. A copy that is waking is expected to be slow.
    pub was_ready: bool,
    /// From the attempt's start to its end.
    pub took: Duration,
    pub upload: Upload,
}

/// How far the request's body has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upload {
    /// All of it was sent, this long after the attempt's start. Zero for a request with no body.
    Complete(Duration),
    /// The caller has yet to send more.
    AwaitsCaller,
    /// The backend has yet to read more.
    AwaitsBackend,
    Broken,
}
