//! What both versions of HTTP ask of a call's request and its answer.

use http_body::Body;

/// The largest head of an answer. It is also the most that HTTP/1 buffers in each direction.
pub const MAX_HEAD_BYTES: usize = 256 << 10;

/// What hyper asks of a request body.
pub trait Payload:
    Body<Data: Send, Error: std::error::Error + Send + Sync> + Unpin + 'static
{
}

impl<B: Body<Data: Send, Error: std::error::Error + Send + Sync> + Unpin + 'static> Payload for B {}
