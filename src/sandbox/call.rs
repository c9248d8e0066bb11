//! A call to a function, read whole.

use bytes::Bytes;
use http::{HeaderMap, Method};

pub struct Call {
    pub method: Method,
    /// What follows the function's name.
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}
