//! What comes of a call, for whoever has made it.

use http::Response;

use super::ResponseBody;
use super::error::CallError;

/// The response for the caller. It is boxed once, so that it is not copied at each step on its way
/// out.
pub type Answer = Box<Response<ResponseBody>>;

/// The result of [`Invoker::make_call`](super::Invoker::make_call), over all of a call's attempts.
pub enum Reply {
    /// The function's own answer, of any status. For an asynchronous call, the queue's.
    Answered(Answer),
    /// No attempt reached the function, so the call can be made again.
    DidNotRun(Setback),
    /// Some attempt may have reached the function.
    MayHaveRun(Setback),
}

/// What stands in the place of the function's answer.
pub enum Setback {
    /// The federator's own account.
    Own(CallError),
    /// The answer of a backend's platform, or of its edge.
    Relayed(Answer),
}

impl<E: Into<CallError>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Own(error.into())
    }
}

impl Setback {
    pub fn into_answer(self) -> Answer {
        match self {
            Self::Own(error) => Box::new(error.into_response()),
            Self::Relayed(answer) => answer,
        }
    }
}
