//! How one attempt of a call has ended. `policy::outcome` decides it.

use http::StatusCode;
use strum::{IntoStaticStr, VariantNames};

/// The one judgement of an attempt. Health, the rollout's judge, the metrics, the status page, the
/// access log and the traces all read this value, and none looks at the answer itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub kind: OutcomeKind,
    pub run: Run,
    pub at_fault: Party,
}

/// What happened. The text is that backend's line in a caller's error, and in the access log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum OutcomeKind {
    #[error("the function answered")]
    #[strum(serialize = "ok")]
    Served,
    #[error("its queue took the call")]
    Queued,
    /// The function's own 4xx, other than 429.
    #[error("the function declined the call")]
    Declined,
    /// The function's own 429.
    #[error("the function is busy")]
    Busy,
    #[error("the function is at its max_inflight there")]
    Full,
    #[error("it is at its max_inflight")]
    AtLimit,
    #[error("the call's time ran out before it could be sent there")]
    OutOfTime,
    #[error("it has no queue")]
    NoQueue,
    #[error("cannot connect")]
    NoConnection,
    /// The function has never answered on this federator, so nobody knows whether that was long.
    #[error("the caller left after a wait, and the function's usual time is not known yet")]
    GaveUp,
    #[error(transparent)]
    #[strum(transparent)]
    Failed(Failure),
    #[error(transparent)]
    #[strum(transparent)]
    Spoilt(Misstep),
}

/// A way of failing that counts towards an ejection. The text names the cause of that ejection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    #[error("the function is unknown there, or has no ready replica")]
    Unavailable,
    #[error("the connection breaks, or the platform answers with an error")]
    Broken,
    #[error("the function answers 5xx; see its logs")]
    #[strum(serialize = "5xx")]
    ServerError,
    #[error("no answer comes by the deadline; see the logs, or timeouts.invoke")]
    Timeout,
    #[error("it hangs: callers give up after far longer than its answers usually take")]
    Hung,
    #[error("its answers break off or stall after they have begun; see the function's logs")]
    CutAnswer,
    #[error("its streams come back empty, as those of a dead pod do; see its pods")]
    EmptyStream,
    #[error("the answer {0} does not come from OpenFaaS; see what stands in front of the gateway")]
    #[strum(serialize = "not_openfaas")]
    Edge(StatusCode),
    /// The text of the refusal proves that nothing was queued.
    #[error("the gateway has lost its connection to NATS")]
    QueueDown,
    #[error("the gateway answers 5xx to asynchronous calls; see its log, and NATS")]
    QueueError,
}

/// How a caller has spoilt its own call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Misstep {
    #[error("the caller left")]
    CallerLeft,
    #[error("the request's body is cut short or malformed")]
    BrokenUpload,
    #[error("the request's body came too slowly, or was not taken whole")]
    SlowUpload,
    #[error("the caller read the answer too slowly")]
    SlowReader,
    #[error("the platform cannot take a request like this one")]
    OddRequest,
    #[error("the request's body is too large for this backend")]
    TooLarge,
}

/// Whether the function ran. For an asynchronous call: whether the call was queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    No,
    Maybe(Doubt),
    Yes,
}

/// Why nobody knows whether the function ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// No answer came.
    NoAnswer,
    /// The platform, or its edge, answered with an error that can follow a run.
    PlatformError,
}

/// Who is at fault, and so what an outcome counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    /// Counts against the copy, and against its revision in a rollout.
    Function,
    /// The platform has no replica for the call. Counts against the copy.
    Platform,
    /// Something in front of the gateway. Counts against the copy.
    Edge,
    /// Counts against the backend's asynchronous calls only.
    Queue,
    /// The backend takes no connection. Counts against the whole backend.
    Backend,
    Caller,
    Nobody,
}

impl Outcome {
    /// Whether the function, or the queue, has given a whole answer that is no failure.
    pub fn is_answer(self) -> bool {
        use OutcomeKind::{Busy, Declined, Queued, Served};
        matches!(self.kind, Served | Queued | Declined | Busy)
    }

    /// Whether the backend did not serve a call that it should have served.
    pub fn is_backends_error(self) -> bool {
        self.kind == OutcomeKind::Full || !matches!(self.at_fault, Party::Caller | Party::Nobody)
    }

    /// Whether a call that ends so was not served, through no fault of its caller's.
    pub fn is_callers_loss(self) -> bool {
        self.kind == OutcomeKind::Busy || self.is_backends_error()
    }

    /// Whether the federator itself has held the call back from this backend.
    pub fn is_held_back(self) -> bool {
        matches!(self.kind, OutcomeKind::AtLimit | OutcomeKind::OutOfTime)
    }

    /// The outcome in words. `cause` is the system's own account of a connection's failure.
    pub fn line(self, backend: &str, cause: Option<&str>) -> String {
        match (self.kind, cause) {
            (OutcomeKind::Failed(Failure::Broken), Some(cause)) => {
                format!("{backend}: the connection broke: {cause}")
            }
            (kind, Some(cause)) => format!("{backend}: {kind}: {cause}"),
            (kind, None) => format!("{backend}: {kind}"),
        }
    }

    /// One word, for the access log and traces.
    pub fn name(self) -> &'static str {
        self.kind.into()
    }
}

impl OutcomeKind {
    /// Whether it may be a step towards an ejection.
    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Failed(_) | Self::GaveUp)
    }
}

impl Failure {
    /// Whether its caller sees the failure. A call that did not run moves on unnoticed.
    pub fn reaches_callers(self) -> bool {
        !matches!(self, Self::Unavailable | Self::QueueDown)
    }
}
