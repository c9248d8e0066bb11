//! What a whole search has in place of the usual federation.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::HeaderValue;

use super::without::Without;
use crate::backend::ControlRequest;
use crate::converge::Writer;

/// What a simulated backend, or the inner federator, answers to a request.
pub struct Answer {
    pub status: u16,
    pub unreachable: Option<HeaderValue>,
    pub text: String,
}

/// The inner federator's API, called without a socket.
pub type InnerApi = Arc<dyn Fn(ControlRequest) -> BoxFuture<'static, Answer> + Send + Sync>;
/// Starts an inner federator's API. `api/simulated.rs` supplies it, since this folder may not use
/// `api`.
pub type StartApi = fn(Arc<Writer>) -> InnerApi;

/// How the federation differs from the usual one, for every seed of a search.
#[derive(Clone, Copy)]
pub struct Variant {
    pub without: Without,
    /// With this, north stands behind an inner federator.
    pub nesting: Option<StartApi>,
}

impl From<Without> for Variant {
    fn from(without: Without) -> Self {
        Self { without, nesting: None }
    }
}

impl From<(u16, String)> for Answer {
    fn from((status, text): (u16, String)) -> Self {
        Self { status, unreachable: None, text }
    }
}
