//! How promptly one revision has answered, and when each backend last did.
//!
//! A failed attempt is judged against these. They live among the counters, so that a good call
//! writes them under the one lock that it takes anyway.

use std::time::Duration;

use smallvec::SmallVec;
use tokio::time::Instant;

use crate::config::BackendName;
use crate::policy::outcome::Pace;

/// One answer of a function, or of a queue.
#[derive(Clone, Copy)]
pub struct AnswerSample {
    pub is_async: bool,
    pub ended: Instant,
    /// The caller's longest wait. `None` if it is no guide to others, as after a cold start.
    pub wait: Option<Duration>,
}

/// What one worker has seen of one revision's answers.
#[derive(Debug, Default)]
pub struct Answers {
    /// Of synchronous calls and then of asynchronous ones, each with the time of its last sample.
    paces: [Option<(Pace, Instant)>; 2],
    last: SmallVec<[LastAnswer; 1]>,
}

#[derive(Debug)]
struct LastAnswer {
    backend: BackendName,
    is_async: bool,
    ended: Instant,
}

impl Answers {
    pub fn add(&mut self, backend: &BackendName, sample: AnswerSample) {
        let AnswerSample { is_async, ended, wait } = sample;
        if let Some(wait) = wait {
            let known = &mut self.paces[usize::from(is_async)];
            let pace = known.map_or_else(|| Pace::first(wait), |(pace, _)| pace.after(wait));
            *known = Some((pace, ended));
        }
        let is_same =
            |last: &&mut LastAnswer| last.is_async == is_async && last.backend == *backend;
        match self.last.iter_mut().find(is_same) {
            Some(last) => last.ended = ended,
            None => self.last.push(LastAnswer { backend: backend.clone(), is_async, ended }),
        }
    }

    pub fn pace(&self, is_async: bool) -> Option<(Pace, Instant)> {
        self.paces[usize::from(is_async)]
    }

    pub fn last_from(&self, backend: &str, is_async: bool) -> Option<Instant> {
        let is_same = |last: &&LastAnswer| last.is_async == is_async && *last.backend == *backend;
        self.last.iter().find(is_same).map(|last| last.ended)
    }

    pub fn retain(&mut self, has_backend: impl Fn(&str) -> bool) {
        self.last.retain(|last| has_backend(&last.backend));
    }
}
