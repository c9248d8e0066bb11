//! Gives each attempt of a call its one [`Outcome`]: whether the function ran, and who is at fault.
//!
//! `facts` has what the data path has seen, and `pace` how long a function usually takes.
//! [`decide`] first takes the ending at face value:
//!
//! | What happened | At fault |
//! |---|---|
//! | A 5xx, a timeout, a broken connection, or an answer that breaks off or stalls | The function |
//! | The caller left after waiting far longer than usual | The function |
//! | The platform has no ready replica | The platform |
//! | The answer came from in front of the gateway, whatever its status | The edge |
//! | Any of those, on an asynchronous call | The queue |
//! | The backend takes no connection | The backend |
//! | The caller left early | The caller |
//! | The copy is full, the backend has no queue, or the federator held the call back | Nobody |
//!
//! It then asks whether the caller could have brought the failure about: see [`excuse`]. Otherwise
//! one anonymous caller could eject any copy.

mod facts;
mod pace;
#[cfg(test)]
mod tests;

use std::time::Duration;

use http::StatusCode;

pub use self::facts::{Answer, BodyEnd, Circumstances, Ending, Upload, Wait};
pub use self::pace::Pace;
use crate::model::{Doubt, Failure, Misstep, Outcome, OutcomeKind, Party, Run};
use crate::openfaas::answer::{Obstacle, Verdict};
use crate::openfaas::request;

/// A shorter wait is never held against anyone. It is below the second that impatient callers give.
const NOTICEABLE: Duration = Duration::from_millis(700);

/// OpenFaaS cuts every stream at its write timeout, whose shortest default is 10 s. So a stream
/// that breaks after this long has done its work.
const LONG_STREAM: Duration = Duration::from_secs(8);

pub fn decide(ending: Ending, circumstances: Circumstances) -> Outcome {
    let (kind, run) = at_face_value(ending, circumstances);
    let kind = excuse(kind, circumstances).map_or(kind, OutcomeKind::Spoilt);
    let at_fault = match kind {
        OutcomeKind::Spoilt(_) => Party::Caller,
        OutcomeKind::NoConnection if matches!(ending, Ending::NoConnection) => Party::Backend,
        // An inner federator that lacks one function has a queue for the others.
        OutcomeKind::Failed(Failure::Unavailable) => Party::Platform,
        OutcomeKind::Failed(_) if circumstances.is_async => Party::Queue,
        OutcomeKind::Failed(Failure::Edge(_)) => Party::Edge,
        OutcomeKind::Failed(_) => Party::Function,
        _ => Party::Nobody,
    };
    Outcome { kind, run, at_fault }
}

fn at_face_value(ending: Ending, circumstances: Circumstances) -> (OutcomeKind, Run) {
    use OutcomeKind::{AtLimit, Failed, NoConnection, OutOfTime, Spoilt};
    const UNANSWERED: Run = Run::Maybe(Doubt::NoAnswer);
    match ending {
        Ending::AtLimit => (AtLimit, Run::No),
        Ending::OutOfTime => (OutOfTime, Run::No),
        Ending::NoConnection | Ending::NotSent => (NoConnection, Run::No),
        Ending::LeftUnsent => (Spoilt(Misstep::CallerLeft), Run::No),
        Ending::Lost => (Failed(Failure::Broken), UNANSWERED),
        Ending::Deadline => (Failed(Failure::Timeout), UNANSWERED),
        Ending::Left(wait) => (of_wait(wait, Failure::Hung, circumstances), UNANSWERED),
        Ending::Answered(answer) => of_answer(answer, circumstances),
    }
}

fn of_answer(answer: Answer, circumstances: Circumstances) -> (OutcomeKind, Run) {
    use OutcomeKind::{Failed, Full, NoQueue, Spoilt};
    const IN_DOUBT: Run = Run::Maybe(Doubt::PlatformError);
    match answer.verdict {
        Verdict::FunctionsOwn => (of_own_answer(answer, circumstances), Run::Yes),
        Verdict::DidNotRun(Obstacle::Full) => (Full, Run::No),
        Verdict::DidNotRun(Obstacle::Unavailable) => (Failed(Failure::Unavailable), Run::No),
        Verdict::DidNotRun(Obstacle::NoQueue) => (NoQueue, Run::No),
        Verdict::DidNotRun(Obstacle::QueueDown) => (Failed(Failure::QueueDown), Run::No),
        Verdict::DidNotRun(Obstacle::TooLarge) => (Spoilt(Misstep::TooLarge), Run::No),
        Verdict::MayHaveRun => (Failed(Failure::Broken), IN_DOUBT),
        Verdict::MayBeQueued => (Failed(Failure::QueueError), IN_DOUBT),
        Verdict::MayBeFull => (Full, IN_DOUBT),
        Verdict::Unanswered => (Failed(Failure::Broken), Run::Maybe(Doubt::NoAnswer)),
        Verdict::EmptyStream => (Failed(Failure::EmptyStream), IN_DOUBT),
        Verdict::Foreign => (Failed(Failure::Edge(answer.status)), IN_DOUBT),
    }
}

/// An answer of the function, or of the gateway's queue. The first row that fits decides.
fn of_own_answer(answer: Answer, circumstances: Circumstances) -> OutcomeKind {
    use OutcomeKind::{Busy, Declined, Failed, Queued, Served, Spoilt};
    let Answer { status, is_stream, end, held_back, .. } = answer;
    let Circumstances { is_async, took, .. } = circumstances;
    match end {
        _ if status.is_server_error() && is_async => Failed(Failure::QueueError),
        _ if status.is_server_error() => Failed(Failure::ServerError),
        _ if status.is_client_error() && is_async => Spoilt(Misstep::OddRequest),
        _ if status == StatusCode::TOO_MANY_REQUESTS => Busy,
        _ if status.is_client_error() => Declined,
        _ if is_async => Queued,
        BodyEnd::Whole => Served,
        // A stream may be quiet for any time, and most end when their caller leaves.
        BodyEnd::Left(_) | BodyEnd::Stalled if is_stream => Served,
        BodyEnd::Broken if is_stream && took >= LONG_STREAM => Served,
        // The platform's write timeout cuts an answer that is read too slowly.
        BodyEnd::Broken if is_much_of(held_back, took) => Spoilt(Misstep::SlowReader),
        BodyEnd::Broken | BodyEnd::Stalled => Failed(Failure::CutAnswer),
        BodyEnd::Left(wait) => of_wait(wait, Failure::CutAnswer, circumstances),
    }
}

/// A caller has left after this wait. If that was far too long, the function has this `failure`.
fn of_wait(wait: Wait, failure: Failure, circumstances: Circumstances) -> OutcomeKind {
    const LEFT_EARLY: OutcomeKind = OutcomeKind::Spoilt(Misstep::CallerLeft);
    let is_waking = !circumstances.was_ready && !circumstances.is_async;
    if wait.lasted < NOTICEABLE || is_waking {
        return LEFT_EARLY;
    }
    match wait.usual_limit {
        None => OutcomeKind::GaveUp,
        Some(limit) if wait.lasted > limit => OutcomeKind::Failed(failure),
        Some(_) => LEFT_EARLY,
    }
}

/// What the caller has done that explains a failure. The first row that fits decides.
///
/// | The request | Explains |
/// |---|---|
/// | Is odd | The outcome `unavailable`. No other row explains that one. |
/// | Has a broken body, or one that the caller has held back | Any other failure |
/// | Is odd, or the edge's status blames it | Any error but a timeout or a 5xx of the function's |
/// | Has a body that is not yet sent, or was slow | A break, or an error of the platform |
fn excuse(kind: OutcomeKind, circumstances: Circumstances) -> Option<Misstep> {
    let Circumstances { is_odd_request, took, upload, .. } = circumstances;
    let failure = match kind {
        OutcomeKind::Failed(failure) => failure,
        OutcomeKind::GaveUp => Failure::Hung,
        _ => return None,
    };
    let is_gateway_error = |status: StatusCode| matches!(status.as_u16(), 502 | 504);
    match (failure, upload) {
        (Failure::Unavailable, _) => is_odd_request.then_some(Misstep::OddRequest),
        (Failure::QueueDown, _) => None,
        (_, Upload::Broken) => Some(Misstep::BrokenUpload),
        (Failure::Timeout, Upload::AwaitsCaller) => Some(Misstep::SlowUpload),
        (_, Upload::AwaitsCaller) if took >= NOTICEABLE => Some(Misstep::SlowUpload),
        (Failure::ServerError | Failure::QueueError | Failure::Timeout | Failure::Hung, _) => None,
        _ if is_odd_request => Some(Misstep::OddRequest),
        (Failure::Edge(status), _) if request::is_blamed_by(status) => Some(Misstep::OddRequest),
        (Failure::Edge(status), _) if !is_gateway_error(status) => None,
        // A server that answers without reading a large body closes the connection under it.
        (_, Upload::AwaitsCaller | Upload::AwaitsBackend) => Some(Misstep::SlowUpload),
        // The platform's timeouts count from the request's first byte.
        (_, Upload::Complete(sending)) => is_much_of(sending, took).then_some(Misstep::SlowUpload),
    }
}

fn is_much_of(part: Duration, whole: Duration) -> bool {
    part >= NOTICEABLE && part >= whole / 4
}
