//! One call's line in the access log, and its spans.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method};

use super::{InvokeContext, Peer};
use crate::config::BackendName;
use crate::model::Outcome;
use crate::telemetry::{CallSpan, CallSummary, logs};

/// Longer paths, call IDs and errors are cut, which bounds the log lines that wait to be written.
const LOGGED_BYTES: usize = 2 << 10;

/// What the access log and the traces say of one call. It exists only if either is on.
pub struct CallLog {
    method: Method,
    /// Without the query, which may hold secrets.
    path: String,
    peer: HeaderValue,
    pub call_id: HeaderValue,
    pub function: Option<String>,
    pub tag: Option<Arc<str>>,
    pub user: Option<HeaderValue>,
    /// Each as `BACKEND OUTCOME SECONDS`.
    attempts: Vec<String>,
    /// The last backend that the call was sent to.
    backend: Option<BackendName>,
    /// Why the last attempt brought no whole answer.
    miss: Option<String>,
    /// The federator's own answer.
    pub refusal: Option<String>,
    span: Option<CallSpan>,
}

impl CallLog {
    pub fn begin(
        context: &InvokeContext,
        method: &Method,
        path: &str,
        headers: &mut HeaderMap,
        call_id: &HeaderValue,
        peer: &Peer,
    ) -> Option<Box<Self>> {
        if !context.logs_access && context.traces.is_none() {
            return None;
        }
        Some(Box::new(Self {
            method: method.clone(),
            path: shortened(path).to_owned(),
            peer: peer.client.clone(),
            call_id: call_id.clone(),
            function: None,
            tag: None,
            user: None,
            attempts: Vec::new(),
            backend: None,
            miss: None,
            refusal: None,
            span: context.traces.as_ref().map(|traces| traces.begin(method, headers)),
        }))
    }

    pub fn add_attempt(
        &mut self,
        backend: &BackendName,
        outcome: Outcome,
        cause: Option<&str>,
        took: Duration,
    ) {
        self.attempts.push(format!("{backend} {} {:.3}s", outcome.name(), took.as_secs_f64()));
        if !outcome.is_held_back() {
            self.backend = Some(backend.clone());
        }
        self.miss = (!outcome.is_answer()).then(|| outcome.line(backend, cause));
        if let Some(span) = &self.span {
            span.add_attempt(backend, outcome, self.miss.as_deref(), took);
        }
    }

    pub fn end(self, context: &InvokeContext, status: u16, is_error: bool, took: Duration) {
        let error = self.refusal.or(self.miss).map(|text| shortened(&text).replace('\n', "; "));
        let function = self.function.as_deref();
        let (revision, backend) = (self.tag.as_deref(), self.backend.as_deref());
        if context.logs_access {
            let attempts = (!self.attempts.is_empty()).then(|| self.attempts.join(", "));
            let user = self.user.as_ref().map(|user| String::from_utf8_lossy(user.as_bytes()));
            tracing::info!(
                target: logs::ACCESS,
                method = self.method.as_str(),
                path = self.path,
                status,
                seconds = took.as_secs_f64(),
                function,
                revision,
                backend,
                attempts,
                error,
                user = user.as_deref(),
                client = self.peer.to_str().ok(),
                call_id = self.call_id.to_str().ok().map(shortened),
                "call"
            );
        }
        if let Some(span) = &self.span {
            let error = if is_error { error } else { None };
            span.end(CallSummary { status, function, revision, backend, error });
        }
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(LOGGED_BYTES)]
}
