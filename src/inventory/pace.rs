//! How long a request should wait for one backend, going by how its last reads went.

use std::time::Duration;

use parking_lot::Mutex;

use crate::backend::BackendError;

/// A read that takes longer than this to fail has hung, and has not just been refused.
const QUICK_FAILURE: Duration = Duration::from_millis(100);
/// A request may have to wait for the round under way, a list of namespaces, and its own round.
/// The fourth is to spare.
const ROUNDS_TO_WAIT: u32 = 4;

/// How long one backend's listings usually take, and how the last one ended.
#[derive(Default)]
pub struct Pace(Mutex<Recent>);

#[derive(Clone, Copy, Default)]
struct Recent {
    /// The longest of the last good reads. Each quicker read brings it down a little.
    usual: Duration,
    last: Ending,
}

#[derive(Clone, Copy, Default)]
enum Ending {
    /// It worked, or failed at once.
    #[default]
    Prompt,
    Hung,
    /// It was given up, because the probes found the backend down.
    CutOff,
}

impl Pace {
    pub fn record(&self, took: Duration, error: Option<&BackendError>) {
        let mut recent = self.0.lock();
        recent.last = match error {
            Some(BackendError::Down(_)) => Ending::CutOff,
            Some(_) if took >= QUICK_FAILURE.max(recent.usual) => Ending::Hung,
            Some(_) | None => Ending::Prompt,
        };
        if error.is_none() {
            recent.usual = took.max(recent.usual * 7 / 8);
        }
    }

    /// The time within which the backend answers if it is well. It is never below `least`.
    pub fn patience(&self, least: Duration) -> Duration {
        least.max(self.0.lock().usual * ROUNDS_TO_WAIT)
    }

    /// How long a silent backend gets to show that it is back. Waiting for one that refuses at once
    /// costs nothing, and one whose probes pass again probably is back.
    pub fn grace(&self, is_down: bool) -> Duration {
        let last = self.0.lock().last;
        match last {
            Ending::Hung | Ending::CutOff if is_down => Duration::ZERO,
            Ending::Hung => QUICK_FAILURE,
            Ending::CutOff | Ending::Prompt => self.patience(QUICK_FAILURE),
        }
    }
}
