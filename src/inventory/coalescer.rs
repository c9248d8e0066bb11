//! Runs one kind of read at a time. All who ask for it before a round begins share that round.

use parking_lot::Mutex;
use tokio::sync::Notify;

/// Shares rounds of one read among its callers. `T` is a round's result.
///
/// A caller never joins a round that has begun, since that round may have missed the caller's
/// write. So all who ask during round 3 wait for round 4.
pub struct ReadCoalescer<T> {
    state: Mutex<Rounds>,
    /// The number of the last round that has ended, and its result.
    ended: Mutex<(u64, T)>,
    /// A `watch` would wake its waiters in a random order, which the simulation could not repeat.
    has_ended: Notify,
}

#[derive(Default)]
struct Rounds {
    begun: u64,
    is_requested: bool,
    is_running: bool,
}

/// The number of the round that will answer a request, to pass to [`ReadCoalescer::wait`].
#[derive(Clone, Copy)]
pub struct Round(u64);

impl<T: Clone + Default> ReadCoalescer<T> {
    pub fn new() -> Self {
        Self { state: Mutex::default(), ended: Mutex::default(), has_ended: Notify::new() }
    }

    /// The next round to begin. If none is running, `start` is called, and must see to it that
    /// rounds are run for as long as [`Self::is_requested`].
    pub fn request(&self, start: impl FnOnce()) -> Round {
        let mut state = self.state.lock();
        state.is_requested = true;
        let round = Round(state.begun + 1);
        let was_running = state.is_running;
        state.is_running = true;
        drop(state);
        if !was_running {
            start();
        }
        round
    }

    /// Once this is `false`, the next request starts the rounds afresh.
    pub fn is_requested(&self) -> bool {
        let mut state = self.state.lock();
        state.is_running = state.is_requested;
        state.is_requested
    }

    pub fn is_running(&self) -> bool {
        self.state.lock().is_running
    }

    /// Runs the round of all who have asked so far.
    pub async fn run_round(&self, read: impl Future<Output = T>) {
        let round = {
            let mut state = self.state.lock();
            state.is_requested = false;
            state.begun += 1;
            state.begun
        };
        let result = read.await;
        *self.ended.lock() = (round, result);
        self.has_ended.notify_waiters();
    }

    /// The result of this round, or of a later one.
    pub async fn wait(&self, Round(round): Round) -> T {
        loop {
            let next_end = self.has_ended.notified();
            let (last, result) = self.ended.lock().clone();
            if last >= round {
                return result;
            }
            next_end.await;
        }
    }
}
