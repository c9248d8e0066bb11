//! What every worker is given.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::activity::ClientTimeouts;
use super::tls::Certificates;
use crate::api::ApiService;
use crate::invoke::InvokeContext;

/// What all workers share. [`Server::start`](super::Server::start) makes one.
pub struct WorkerContext {
    pub invoke: Arc<InvokeContext>,
    pub api: ApiService,
    pub tls: Option<Arc<Certificates>>,
    pub timeouts: ClientTimeouts,
    /// Cancelled at shutdown. Each worker then ends once its last connection has closed.
    pub closing: CancellationToken,
}
