//! Follows one attempt to its end, and gathers the facts from which its outcome is decided.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use super::replay::{ReplayBody, ReplayReader};
use super::trial::TrialEntry;
use crate::backend::Pool;
use crate::model::{Function, Revision};
use crate::openfaas::answer::Verdict;
use crate::policy::outcome::{Answer, BodyEnd, Circumstances, Ending, Upload, Wait};
use crate::telemetry::Counters;

/// A body may still be in the network once it is sent, and more of it takes longer to work on. So
/// each byte forgives this much of a wait.
const ALLOWANCE_PER_BYTE: Duration = Duration::from_micros(1);

/// One attempt that is under way. The call's record holds it until the attempt has an outcome.
///
/// It borrows nothing, since an answer's body may outlive the view that the call was routed by.
pub struct Watch {
    pub pool: Rc<Pool<ReplayReader>>,
    pub function: Arc<Function>,
    /// The revision's position in the function.
    pub position: usize,
    pub probe_interval: Duration,
    pub is_async: bool,
    pub is_odd_request: bool,
    pub was_ready: bool,
    /// Set if the outcome counts towards a rollout.
    pub trial: Option<Box<TrialEntry>>,
    pub upload: ReplayBody,
    pub started: Instant,
    pub phase: Phase,
}

/// How far an attempt has come.
pub enum Phase {
    Unsent,
    Sent,
    Answering(Flow),
}

/// An answer whose head has come, and how its body has flowed since.
pub struct Flow {
    status: StatusCode,
    verdict: Verdict,
    is_stream: bool,
    pub began: Instant,
    /// Set while the backend is quiet, and the caller is ready for more.
    quiet_since: Option<Instant>,
    quiet_in_all: Duration,
    longest_pause: Duration,
}

impl Flow {
    pub fn new(status: StatusCode, verdict: Verdict, is_stream: bool, began: Instant) -> Self {
        let (quiet_in_all, longest_pause) = (Duration::ZERO, Duration::ZERO);
        Self { status, verdict, is_stream, began, quiet_since: None, quiet_in_all, longest_pause }
    }

    pub fn pause(&mut self, now: Instant) {
        self.quiet_since = Some(now);
    }

    pub fn resume(&mut self) {
        if let Some(since) = self.quiet_since.take() {
            let pause = since.elapsed();
            self.quiet_in_all += pause;
            self.longest_pause = self.longest_pause.max(pause);
        }
    }

    pub fn ending(&self, end: BodyEnd, now: Instant) -> Ending {
        let Self { status, verdict, is_stream, .. } = *self;
        let held_back = match end {
            BodyEnd::Broken => (now - self.began).saturating_sub(self.quiet_in_all),
            _ => Duration::ZERO,
        };
        Ending::Answered(Answer { status, verdict, is_stream, end, held_back })
    }
}

impl Watch {
    pub fn revision(&self) -> &Revision {
        &self.function.revisions[self.position]
    }

    pub fn circumstances(&self, now: Instant) -> Circumstances {
        Circumstances {
            is_async: self.is_async,
            is_odd_request: self.is_odd_request,
            was_ready: self.was_ready,
            took: now - self.started,
            upload: self.upload.progress(self.started),
        }
    }

    /// How the attempt has ended, if its caller leaves now.
    #[cold]
    pub fn abandoned(&self, counters: &Counters, now: Instant) -> Ending {
        let wait = |lasted| Wait { lasted, usual_limit: self.usual_limit(counters) };
        match &self.phase {
            Phase::Unsent => Ending::LeftUnsent,
            Phase::Sent => {
                let since = self.started.max(self.upload.last_progress().unwrap_or(self.started));
                let bytes = u32::try_from(self.upload.bytes_read()).unwrap_or(u32::MAX);
                Ending::Left(wait((now - since).saturating_sub(ALLOWANCE_PER_BYTE * bytes)))
            }
            Phase::Answering(flow) => {
                let lasted = flow.quiet_since.map(|since| now - since).unwrap_or_default();
                flow.ending(BodyEnd::Left(wait(lasted)), now)
            }
        }
    }

    /// The longest that the caller has had to wait for the backend. `None` if that says nothing of
    /// how long the function usually takes. `to_head` is the time to the answer's head.
    pub fn longest_wait(&self, to_head: Duration, upload: Upload) -> Option<Duration> {
        let (Phase::Answering(flow), Upload::Complete(sending)) = (&self.phase, upload) else {
            return None;
        };
        let for_head = to_head.saturating_sub(sending);
        let in_body = if flow.is_stream { Duration::ZERO } else { flow.longest_pause };
        (self.was_ready || self.is_async).then(|| for_head.max(in_body))
    }

    /// A canary that has never answered is held to the pace of the revisions that share its calls.
    fn usual_limit(&self, counters: &Counters) -> Option<Duration> {
        let sharers = self.function.table.current.sharers();
        let limit_of = |position: usize| {
            counters.usual_limit(self.function.revisions[position].routing.key, self.is_async)
        };
        let is_sharing = sharers.clone().any(|position| position == self.position);
        if is_sharing { sharers.filter_map(limit_of).max() } else { limit_of(self.position) }
    }
}
