//! What comes of a call, for whoever has made it.

use http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Response};

use super::ResponseBody;
use super::error::CallError;
use crate::openfaas::header;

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
            Self::Own(error) => own_answer(&error),
            Self::Relayed(answer) => answer,
        }
    }
}

/// The answer with which the federator itself refuses a call.
pub fn own_answer(error: &CallError) -> Answer {
    let mut response = Response::new(ResponseBody::text(format!("{error}\n")));
    *response.status_mut() = error.status();
    let headers = response.headers_mut();
    headers.insert(&header::INTERNAL, HeaderValue::from_static(header::FEDERATION));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.extend(error.advice());
    Box::new(response)
}
