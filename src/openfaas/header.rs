//! Headers of OpenFaaS and of the federation.

use http::{HeaderName, HeaderValue};

pub static CALL_ID: HeaderName = HeaderName::from_static("x-call-id");
pub static START_TIME: HeaderName = HeaderName::from_static("x-start-time");
pub static DURATION: HeaderName = HeaderName::from_static("x-duration-seconds");
pub static SERVED_BY: HeaderName = HeaderName::from_static("x-served-by");
/// On a call: a shorter timeout for of-watchdog.
pub static TIMEOUT: HeaderName = HeaderName::from_static("x-timeout");
/// Names the part of the platform that answered in the function's place.
pub static INTERNAL: HeaderName = HeaderName::from_static("x-openfaas-internal");

/// Marks a queue-worker's callback, which bears every header of the function's answer.
pub static FUNCTION_STATUS: HeaderName = HeaderName::from_static("x-function-status");
/// On an asynchronous call: where its result is posted.
pub static CALLBACK_URL: HeaderName = HeaderName::from_static("x-callback-url");
/// On a callback: the function that was called, how often it was tried again, and how often it may be.
pub static FUNCTION_NAME: HeaderName = HeaderName::from_static("x-function-name");
pub static RETRY: HeaderName = HeaderName::from_static("x-retry");
pub static RETRY_MAX: HeaderName = HeaderName::from_static("x-retry-max");
pub static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub static FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
pub static FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// Whether an `Upgrade` header asks for a WebSocket.
pub fn names_websocket(upgrade: &HeaderValue) -> bool {
    upgrade.as_bytes().eq_ignore_ascii_case(b"websocket")
}

/// On a service worker's script: the widest scope that the browser may give it.
pub static SERVICE_WORKER_ALLOWED: HeaderName = HeaderName::from_static("service-worker-allowed");

/// Whether this is an `X-Federation` header, such as those below. `X_Federation` counts too, since
/// a function that gets headers as variables cannot tell `_` from `-`.
pub fn is_of_the_federation(name: &HeaderName) -> bool {
    match name.as_str().as_bytes() {
        [b'x', b'-' | b'_', rest @ ..] => rest.starts_with(b"federation"),
        _ => false,
    }
}
pub static BACKEND: HeaderName = HeaderName::from_static("x-federation-backend");
pub static REVISION: HeaderName = HeaderName::from_static("x-federation-revision");
/// On calls to a private function: who has logged in.
pub static USER: HeaderName = HeaderName::from_static("x-federation-user");
/// Shows an inner federator that [`USER`] comes from the federator that deployed the function.
pub static VOUCHER: HeaderName = HeaderName::from_static("x-federation-voucher");
/// On a callback: the answer was too large to queue, so its body or its headers are left out.
pub static TRUNCATED: HeaderName = HeaderName::from_static("x-federation-truncated");
pub static PENDING: HeaderName = HeaderName::from_static("x-federation-pending");
pub static UNREACHABLE: HeaderName = HeaderName::from_static("x-federation-unreachable");
pub static SKIPPED: HeaderName = HeaderName::from_static("x-federation-skipped");
/// On the status page's requests: its session, which is the only login that they have.
pub static SESSION: HeaderName = HeaderName::from_static("x-federation-session");
/// On invocations: how many federators the call has passed.
pub static HOPS: HeaderName = HeaderName::from_static("x-federation-hops");
/// On control calls: the process that sent it, so that it can recognise itself.
pub static SENDER: HeaderName = HeaderName::from_static("x-federation-sender");

/// The value of [`INTERNAL`] on a federator's own answers.
pub const FEDERATION: &str = "federation";
