//! Answers browsers' preflights, and tells them which pages may read an answer.

use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE,
    ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};

use super::ResponseBody;
use super::error::CallError;
use super::reply::Answer;
use crate::config::Cors;

const PREFLIGHT_SECONDS: u32 = 600;
const EXPOSED: &str = "X-Call-Id, Retry-After, X-Federation-Backend, X-Federation-Revision";

/// What a function's `cors` makes of one call's origin.
pub struct Permission {
    /// `None` if the call has no origin, or one that is not allowed.
    origin: Option<HeaderValue>,
    allows_credentials: bool,
}

impl Permission {
    pub fn of(cors: &Cors, is_private: bool, request: &HeaderMap) -> Box<Self> {
        let is_allowed = |origin: &&HeaderValue| {
            origin.to_str().is_ok_and(|origin| cors.allows(origin, is_private))
        };
        let origin = request.get(ORIGIN).filter(is_allowed).cloned();
        Box::new(Self { origin, allows_credentials: cors.allows_credentials })
    }

    /// Browsers leave a WebSocket's origin for the server to check.
    pub fn refuses_websocket(&self, request: &HeaderMap) -> bool {
        self.origin.is_none() && request.contains_key(ORIGIN)
    }

    /// The answer to a preflight, which [`Self::add_to`] completes. `None` for any other request.
    pub fn answer_preflight(
        &self,
        method: &Method,
        request: &HeaderMap,
    ) -> Option<Result<Answer, CallError>> {
        let wanted_method = request.get(ACCESS_CONTROL_REQUEST_METHOD)?;
        if method != Method::OPTIONS || !request.contains_key(ORIGIN) {
            return None;
        }
        if self.origin.is_none() {
            return Some(Err(CallError::ForeignOrigin));
        }
        let mut answer = Response::new(ResponseBody::default());
        *answer.status_mut() = StatusCode::NO_CONTENT;
        let headers = answer.headers_mut();
        headers.insert(ACCESS_CONTROL_ALLOW_METHODS, wanted_method.clone());
        for wanted in request.get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
            headers.append(ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
        }
        headers.insert(ACCESS_CONTROL_MAX_AGE, PREFLIGHT_SECONDS.into());
        let varies = "Access-Control-Request-Method, Access-Control-Request-Headers";
        headers.insert(VARY, HeaderValue::from_static(varies));
        Some(Ok(Box::new(answer)))
    }

    /// The route alone decides who may read an answer, whatever the function says.
    pub fn add_to(self, answer: &mut HeaderMap) {
        answer.remove(ACCESS_CONTROL_ALLOW_ORIGIN);
        answer.remove(ACCESS_CONTROL_ALLOW_CREDENTIALS);
        answer.append(VARY, HeaderValue::from_static("Origin"));
        let Some(origin) = self.origin else { return };
        answer.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        answer.append(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(EXPOSED));
        if self.allows_credentials {
            answer.insert(ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        }
    }
}
