//! What each client connection is doing, so that one sweep can time them all out.
//!
//! This spares every request a timer, and tells an idle connection from one that trickles a head.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use tokio::time::Instant;

/// Longer than the 90 s for which a gateway pools a connection, so that the client closes first.
const IDLE: Duration = Duration::from_secs(120);
/// How long a client may take none of its answer.
const STALL: Duration = Duration::from_secs(300);

/// Only its worker touches it. The fields are atomic because hyper wants a socket to be `Send`.
#[derive(Default)]
pub struct Activity {
    in_flight: AtomicU32,
    begun: AtomicU32,
    writes: AtomicU32,
    is_blocked: AtomicBool,
    /// Answers that wait for the client to take more, and how often one has stopped waiting.
    held: AtomicU32,
    taken: AtomicU32,
    is_in_head: AtomicBool,
    /// The head that is being read gives both a length and a transfer coding.
    pub has_two_lengths: AtomicBool,
}

/// A request, until its answer has been sent.
pub struct InFlight {
    activity: Arc<Activity>,
    is_held: bool,
}

/// With a count that changes whenever the connection gets on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Head(u32),
    Idle(u32),
    Stalled(u32),
    Busy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overdue {
    Idle,
    Stuck,
}

/// The sweep's memory of one connection.
pub struct Stopwatch {
    phase: Phase,
    since: Instant,
}

impl Activity {
    pub fn begin(self: &Arc<Self>) -> InFlight {
        add(&self.in_flight, 1);
        add(&self.begun, 1);
        self.is_in_head.store(false, Relaxed);
        InFlight { activity: self.clone(), is_held: false }
    }

    pub fn is_unused(&self) -> bool {
        self.begun.load(Relaxed) == 0
    }

    /// Notes that bytes came in. `Some` if they belong to a head, with whether they start it.
    pub fn read_head(&self) -> Option<bool> {
        (self.in_flight.load(Relaxed) == 0).then(|| {
            let is_start = !self.is_in_head.load(Relaxed);
            self.is_in_head.store(true, Relaxed);
            is_start
        })
    }

    pub fn wrote(&self, is_blocked: bool) {
        self.is_blocked.store(is_blocked, Relaxed);
        add(&self.writes, i32::from(!is_blocked));
    }

    pub fn flushed(&self, is_blocked: bool) {
        self.is_blocked.store(is_blocked, Relaxed);
    }

    fn phase(&self) -> Phase {
        let begun = self.begun.load(Relaxed);
        if self.is_blocked.load(Relaxed) {
            Phase::Stalled(self.writes.load(Relaxed))
        } else if self.held.load(Relaxed) > 0 {
            Phase::Stalled(self.taken.load(Relaxed))
        } else if self.in_flight.load(Relaxed) > 0 {
            Phase::Busy
        } else if begun == 0 || self.is_in_head.load(Relaxed) {
            Phase::Head(begun)
        } else {
            Phase::Idle(begun)
        }
    }
}

impl InFlight {
    /// Notes whether the next move is the client's. Under HTTP/2 it can stall an answer by flow
    /// control, and the socket never blocks.
    pub fn set_held(&mut self, is_held: bool) {
        let was_held = std::mem::replace(&mut self.is_held, is_held);
        add(&self.activity.held, i32::from(is_held) - i32::from(was_held));
        add(&self.activity.taken, i32::from(was_held));
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.set_held(false);
        add(&self.activity.in_flight, -1);
    }
}

impl Stopwatch {
    pub fn start(now: Instant) -> Self {
        Self { phase: Phase::Head(0), since: now }
    }

    pub fn check(&mut self, activity: &Activity, head: Duration, now: Instant) -> Option<Overdue> {
        let phase = activity.phase();
        if phase != self.phase {
            *self = Self { phase, since: now };
        }
        let lasted = now.saturating_duration_since(self.since);
        match phase {
            Phase::Head(_) if lasted > head => Some(Overdue::Stuck),
            Phase::Stalled(_) if lasted > STALL => Some(Overdue::Stuck),
            Phase::Idle(_) if lasted > IDLE + head => Some(Overdue::Stuck),
            Phase::Idle(_) if lasted > IDLE => Some(Overdue::Idle),
            _ => None,
        }
    }
}

/// With one writer, this needs no locked instruction.
fn add(counter: &AtomicU32, amount: i32) {
    counter.store(counter.load(Relaxed).wrapping_add_signed(amount), Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_connection_has_two_minutes_and_a_stalled_one_five() {
        let (activity, start) = (Arc::<Activity>::default(), Instant::now());
        let mut watch = Stopwatch::start(start);
        let mut at = |seconds| {
            watch.check(&activity, Duration::from_secs(10), start + Duration::from_secs(seconds))
        };
        drop(activity.begin());
        assert!([0, 120, 121].map(&mut at) == [None, None, Some(Overdue::Idle)]);
        let _call = activity.begin();
        assert!([122, 1_000].map(&mut at) == [None, None]);
        activity.wrote(true);
        assert!([1_000, 1_300, 1_301].map(&mut at) == [None, None, Some(Overdue::Stuck)]);
    }

    #[test]
    fn an_answer_that_flow_control_holds_is_stalled_too() {
        let (activity, start) = (Arc::<Activity>::default(), Instant::now());
        let (mut watch, mut call) = (Stopwatch::start(start), activity.begin());
        let mut is_stuck = |at| watch.check(&activity, Duration::ZERO, start + at).is_some();
        call.set_held(true);
        assert!(!is_stuck(Duration::ZERO));
        call.set_held(true);
        assert!(!is_stuck(STALL * 2), "the client has taken a part since");
        assert!(is_stuck(STALL * 4));
    }
}
