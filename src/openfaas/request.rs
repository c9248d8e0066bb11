//! The requests that make a healthy platform fail.

use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;

/// The parts of a call that [`is_odd`] looks at.
#[derive(Clone, Copy)]
pub struct RequestLine<'a> {
    pub method: &'a Method,
    /// The path after the function's name.
    pub suffix: &'a str,
    pub is_async: bool,
    /// Whether it has `X-Timeout`, with which a caller shortens the watchdog's timeout.
    pub sets_timeout: bool,
}

/// Whether the platform may fail this request however well the function is.
///
/// | The request has | The platform |
/// |---|---|
/// | An unusual method, or any but POST for the queue | Answers 405 |
/// | `//` in its path | Redirects to a clean path |
/// | An encoded `%` or control character in its path | Finds no route, or drops the connection |
/// | `X-Timeout` | Ends the call when the caller says |
pub fn is_odd(RequestLine { method, suffix, is_async, sets_timeout }: RequestLine<'_>) -> bool {
    let is_usual_method = match *method {
        Method::POST => true,
        Method::GET | Method::HEAD | Method::PUT | Method::PATCH => !is_async,
        Method::DELETE | Method::OPTIONS => !is_async,
        _ => false,
    };
    !is_usual_method || sets_timeout || is_odd_path(suffix)
}

fn is_odd_path(suffix: &str) -> bool {
    let mut previous = 0;
    for byte in percent_decode_str(suffix) {
        let is_empty_segment = previous == b'/' && byte == b'/';
        if is_empty_segment || byte == b'%' || byte.is_ascii_control() {
            return true;
        }
        previous = byte;
    }
    false
}

/// Whether any server gives this status to a request that is malformed, too large or too slow.
pub fn is_blamed_by(status: StatusCode) -> bool {
    matches!(status.as_u16(), 400 | 408 | 411 | 413 | 414 | 417 | 431 | 501 | 505)
}
