//! Counts, logs and traces one call, even if its caller hangs up.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::time::Instant;

use super::{Invoker, Peer};
use crate::config::BackendName;
use crate::model::Revision;
use crate::telemetry::{CallSpan, Failover, HUNG_UP, logs};

/// Longer paths and call IDs are cut, which bounds the log lines that wait to be written.
const LOGGED_PATH_BYTES: usize = 2 << 10;

/// What is noted about one call as it goes. Dropping the record counts, logs and traces the call,
/// with the status [`HUNG_UP`] unless [`Self::end`] has given another.
pub struct CallRecord<'a> {
    invoker: &'a Invoker,
    pub started: Instant,
    /// When the call last stopped waiting for a look-up, else when it started.
    pub now: Instant,
    /// When the last attempt ended, which saves reading the clock again.
    ended: Option<Instant>,
    revision: Option<u64>,
    status: u16,
    /// Only for the access log and traces.
    detail: Option<Box<Detail>>,
}

struct Detail {
    method: Method,
    /// Without the query, which may hold secrets.
    path: String,
    peer: HeaderValue,
    call_id: HeaderValue,
    function: Option<String>,
    tag: Option<Arc<str>>,
    backend: Option<BackendName>,
    span: Option<CallSpan>,
}

impl<'a> CallRecord<'a> {
    pub fn begin(
        invoker: &'a Invoker,
        method: &Method,
        path: &str,
        headers: &mut HeaderMap,
        call_id: &HeaderValue,
        peer: &Peer,
    ) -> Self {
        let context = &invoker.context;
        let detail = (context.logs_access || context.traces.is_some()).then(|| {
            Box::new(Detail {
                method: method.clone(),
                path: path[..path.floor_char_boundary(LOGGED_PATH_BYTES)].to_owned(),
                peer: peer.address.clone(),
                call_id: call_id.clone(),
                function: None,
                tag: None,
                backend: None,
                span: context.traces.as_ref().map(|traces| traces.begin(method, headers)),
            })
        });
        let started = Instant::now();
        Self {
            invoker,
            started,
            now: started,
            ended: None,
            revision: None,
            status: HUNG_UP,
            detail,
        }
    }

    /// The key of the revision that the call was given.
    pub fn revision(&self) -> Option<u64> {
        self.revision
    }

    /// Notes the revision under which the call is counted.
    pub fn reaches(&mut self, revision: &Revision) {
        self.revision = Some(revision.routing.key);
        if let Some(detail) = &mut self.detail {
            detail.function = Some(revision.input.id.to_string());
            detail.tag.clone_from(&revision.tag);
        }
    }

    pub fn attempted(&mut self, backend: &BackendName, ended: Instant) {
        self.ended = Some(ended);
        if let Some(detail) = &mut self.detail {
            detail.backend = Some(backend.clone());
        }
    }

    pub fn failover(&mut self, from: &BackendName, reason: Failover) {
        self.ended = None;
        self.invoker.shard.failover(from, reason);
        if let Some(span) = self.detail.as_ref().and_then(|detail| detail.span.as_ref()) {
            span.failover(from, reason);
        }
    }

    pub fn end(mut self, status: StatusCode) {
        self.status = status.as_u16();
    }
}

impl Drop for CallRecord<'_> {
    fn drop(&mut self) {
        let took = self.ended.unwrap_or_else(Instant::now).saturating_duration_since(self.started);
        self.invoker.shard.call(self.revision, self.status, took);
        let Some(detail) = self.detail.take() else { return };
        let (revision, backend) = (detail.tag.as_deref(), detail.backend.as_deref());
        if self.invoker.context.logs_access {
            let call_id = detail.call_id.to_str().ok();
            tracing::info!(
                target: logs::ACCESS,
                method = detail.method.as_str(),
                path = detail.path,
                status = self.status,
                seconds = took.as_secs_f64(),
                function = detail.function,
                revision,
                backend,
                client = detail.peer.to_str().ok(),
                call_id = call_id.map(|id| &id[..id.len().min(LOGGED_PATH_BYTES)]),
                "call"
            );
        }
        if let Some(span) = &detail.span {
            span.end(self.status, detail.function, revision, backend);
        }
    }
}
