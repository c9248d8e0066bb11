//! A call to a function, read whole.

use bytes::Bytes;
use http::{HeaderMap, Method};

/// A request on its way to a function. `invoke` makes it, and it may wait in the queue.
pub struct Call {
    pub method: Method,
    /// What follows the function's name.
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}
