//! Gives each attempt of a call its outcome, and counts the call, however the call ends.

use std::rc::Rc;

use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode};
use tokio::time::Instant;

use super::call_log::CallLog;
use super::error::CallError;
use super::watch::{Flow, Phase, Watch};
use super::{Invoker, Peer};
use crate::model::{Function, Outcome, Revision, Run};
use crate::policy::outcome::{BodyEnd, Ending};
use crate::telemetry::{CountedCall, HUNG_UP, Subject};

/// What is noted about one call as it goes. It holds the [`Watch`] of the attempt under way.
///
/// Once the function's answer has begun, the answer's body takes the record over. Dropping the
/// record ends the call: it is counted, logged and traced. If an attempt is still under way then,
/// its caller has left, and it gets its outcome at that moment.
pub struct CallRecord {
    invoker: Rc<Invoker>,
    pub started: Instant,
    /// When the call last stopped waiting for a look-up, else when it started.
    pub now: Instant,
    /// When the head of the caller's answer was ready.
    answered: Option<Instant>,
    subject: Subject,
    status: u16,
    /// Whether the call was not served, through no fault of its caller's.
    is_error: bool,
    /// Whether any attempt so far has run, or may have.
    pub may_have_run: bool,
    standing: Standing,
    watch: Option<Watch>,
    /// Only for the access log and traces.
    log: Option<Box<CallLog>>,
}

/// Who sends the call, and so whether this record counts as a call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// A caller waits for the answer.
    Direct,
    /// The queue is delivering the call.
    Queued,
    /// The delivery did not run, and the queue will try again. The call is not counted yet.
    PutOff,
}

impl CallRecord {
    pub fn begin(
        invoker: &Rc<Invoker>,
        head: &Parts,
        path: &str,
        headers: &mut HeaderMap,
        call_id: &HeaderValue,
        peer: &Peer,
    ) -> Box<Self> {
        let log = CallLog::begin(&invoker.context, &head.method, path, headers, call_id, peer);
        let started = Instant::now();
        Box::new(Self {
            invoker: invoker.clone(),
            started,
            now: started,
            answered: None,
            subject: Subject::Unknown,
            status: HUNG_UP,
            is_error: false,
            may_have_run: false,
            standing: Standing::Direct,
            watch: None,
            log,
        })
    }

    /// The key of the revision that the call was given.
    pub fn revision(&self) -> Option<u64> {
        match self.subject {
            Subject::Revision(key) => Some(key),
            Subject::Unknown | Subject::Function(_) => None,
        }
    }

    /// The call is for this function. It counts for no revision until it [reaches](Self::reaches)
    /// one.
    pub fn names(&mut self, function: &Function) {
        self.subject = Subject::Function(function.id.clone());
        if let Some(log) = &mut self.log {
            log.function = Some(function.id.to_string());
            log.tag = None;
        }
    }

    /// Notes the revision under which the call is counted.
    pub fn reaches(&mut self, revision: &Revision) {
        self.subject = Subject::Revision(revision.routing.key);
        if let Some(log) = &mut self.log {
            log.function = Some(revision.input.id.to_string());
            log.tag.clone_from(&revision.tag);
        }
    }

    pub fn is_by(&mut self, user: Option<&HeaderValue>) {
        if let (Some(log), Some(user)) = (&mut self.log, user) {
            log.user = Some(user.clone());
        }
    }

    pub fn is_queued_as(&mut self, id: Option<&HeaderValue>) {
        if let (Some(log), Some(id)) = (&mut self.log, id) {
            log.call_id = id.clone();
        }
    }

    pub fn mark_as_queued(&mut self) {
        self.standing = Standing::Queued;
    }

    pub fn begin_attempt(&mut self, watch: Watch) -> &mut Watch {
        self.watch.insert(watch)
    }

    /// Gives the attempt under way its outcome. `None` if no attempt is under way.
    pub fn end_attempt(
        &mut self,
        ending: Ending,
        cause: Option<&str>,
        now: Instant,
    ) -> Option<Outcome> {
        let watch = self.watch.as_ref()?;
        let outcome = self.invoker.observe(watch, ending, cause, now);
        self.is_error = outcome.is_callers_loss();
        self.may_have_run |= outcome.run != Run::No;
        if let Some(log) = &mut self.log {
            log.add_attempt(&watch.pool.backend.name, outcome, cause, now - watch.started);
        }
        self.watch = None;
        Some(outcome)
    }

    /// The flow of the function's answer, while that is under way.
    pub fn flow(&mut self) -> Option<&mut Flow> {
        match &mut self.watch.as_mut()?.phase {
            Phase::Answering(flow) => Some(flow),
            Phase::Unsent | Phase::Sent => None,
        }
    }

    /// The caller is about to get the head of an answer with this status.
    pub fn answers(&mut self, status: StatusCode) {
        self.status = status.as_u16();
        self.answered = self.flow().map(|flow| flow.began);
    }

    /// The federator answers the call itself.
    pub fn refuses(&mut self, error: &CallError) {
        self.status = error.status().as_u16();
        self.is_error = error.is_callers_loss();
        if self.standing == Standing::Queued && !self.may_have_run && error.is_transient() {
            self.standing = Standing::PutOff;
        } else {
            self.invoker.shard.refusal(self.status);
        }
        if let Some(log) = &mut self.log {
            log.refusal = Some(error.to_string());
        }
    }

    /// The answer's body has ended, and with it the call.
    pub fn end_answer(mut self: Box<Self>, end: BodyEnd, now: Instant) {
        if let Some(ending) = self.flow().map(|flow| flow.ending(end, now)) {
            self.end_attempt(ending, None, now);
        }
    }
}

impl Drop for CallRecord {
    fn drop(&mut self) {
        if let Some(watch) = &self.watch {
            let now = Instant::now();
            self.end_attempt(watch.abandoned(&self.invoker.context.counters, now), None, now);
        }
        let answered = self.answered.unwrap_or_else(Instant::now);
        let took = answered - self.started;
        let call = CountedCall { status: self.status, is_error: self.is_error, answered, took };
        if self.standing != Standing::PutOff {
            self.invoker.shard.call(&self.subject, call);
        }
        if let Some(log) = self.log.take() {
            log.end(&self.invoker.context, self.status, self.is_error, took);
        }
    }
}
