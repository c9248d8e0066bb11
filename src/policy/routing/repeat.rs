//! Decides whether a call that may have run goes to another copy.

use http::Method;

use crate::model::Doubt;

/// Whether the call may be repeated. The function's `idempotent` annotation decides, if it is
/// given. Otherwise only a call that reads is repeated, and only if it got no answer at all.
pub fn is_safe(doubt: Doubt, method: &Method, idempotent: Option<bool>) -> bool {
    let only_reads = matches!(*method, Method::GET | Method::HEAD | Method::OPTIONS);
    idempotent.unwrap_or(only_reads && doubt == Doubt::NoAnswer)
}
