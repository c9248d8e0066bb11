//! What each client connection is doing, so that one sweep can time them all out.
//!
//! This spares every request a timer, and tells an idle connection from one that trickles a head.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use tokio::time::Instant;

/// A connection that has been idle for this long gives its buffers back.
const REST_AFTER: Duration = Duration::from_secs(5);
/// How long a client may take none of its answer.
const STALL: Duration = Duration::from_secs(300);

/// What one client connection is doing. Its socket and its requests write here, and the worker's
/// sweep reads it through a [`Stopwatch`].
///
/// Only the connection's worker may touch it. The fields are atomic only because hyper wants a
/// socket to be `Send`.
#[derive(Default)]
pub struct Activity {
    /// How many requests have begun, and are not yet wholly answered.
    in_flight: AtomicU32,
    /// How many requests have ever begun.
    begun: AtomicU32,
    /// How many writes have not blocked.
    writes: AtomicU32,
    /// Whether the last write or flush blocked.
    is_blocked: AtomicBool,
    /// How many answers wait for the client to take more.
    held: AtomicU32,
    /// How often an answer has stopped waiting for the client.
    taken: AtomicU32,
    is_in_head: AtomicBool,
    /// The head that is being read gives both a length and a transfer coding.
    pub has_two_lengths: AtomicBool,
    /// Whether the last request had a body, which its client may still be sending.
    pub may_be_uploading: AtomicBool,
    /// The sweep's orders: to close once the requests are answered, and to free the buffers.
    must_close: AtomicBool,
    should_rest: AtomicBool,
    /// The connection's task, which the sweep wakes for an order.
    task: AtomicWaker,
    /// Set while hyper lets go of a connection that is to rest. Its socket is then not shut down.
    pub stays_open: AtomicBool,
    /// Set once the socket has begun to shut down. What its client still sends is no request.
    pub is_shutting_down: AtomicBool,
}

/// Counts one request as in flight, from [`Activity::begin`] until its answer's body is dropped.
pub struct InFlight {
    activity: Arc<Activity>,
    is_held: bool,
}

/// What a connection is waiting for. Each number changes whenever the connection makes progress,
/// which makes the phase a new one and so restarts the [`Stopwatch`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Head(u32),
    Idle(u32),
    Stalled(u32),
    Busy,
}

/// What the sweep asks of a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Free the buffers.
    Rest,
    /// Close, once the requests in flight are answered.
    Close,
}

/// What the sweep must do about a connection that has been in one phase for too long.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overdue {
    /// Give it an order.
    Idle(Order),
    /// Abort it.
    Stuck,
}

/// How long a client may keep a connection waiting.
#[derive(Clone, Copy)]
pub struct ClientTimeouts {
    /// For a request's head. An idle connection also gets this long to close, once it is asked to.
    pub head: Duration,
    pub idle: Duration,
}

/// The sweep's memory of one connection.
pub struct Stopwatch {
    phase: Phase,
    since: Instant,
    is_resting: bool,
}

impl Activity {
    pub fn begin(self: &Arc<Self>) -> InFlight {
        add(&self.in_flight, 1);
        add(&self.begun, 1);
        self.is_in_head.store(false, Relaxed);
        InFlight { activity: self.clone(), is_held: false }
    }

    pub fn give(&self, order: Order) {
        match order {
            Order::Rest => self.should_rest.store(true, Relaxed),
            Order::Close => self.must_close.store(true, Relaxed),
        }
        self.task.wake();
    }

    pub fn poll_order(&self, context: &Context<'_>) -> Poll<Order> {
        self.task.register(context.waker());
        if self.must_close.load(Relaxed) {
            return Poll::Ready(Order::Close);
        }
        // A request may have come since the order to rest was given.
        let rests = self.should_rest.swap(false, Relaxed)
            && matches!(self.phase(), Phase::Idle(_))
            && !self.is_shutting_down.load(Relaxed);
        if rests { Poll::Ready(Order::Rest) } else { Poll::Pending }
    }

    /// The connection is asked to close. If it is idle, its last upload ended long ago.
    pub fn wind_down(&self) {
        if self.in_flight.load(Relaxed) == 0 {
            self.may_be_uploading.store(false, Relaxed);
        }
    }

    pub fn is_unused(&self) -> bool {
        self.begun.load(Relaxed) == 0
    }

    /// Notes that bytes came in. Returns `None` if a request is in flight, since the bytes are then
    /// not taken for a head. Otherwise returns whether they are a head's first bytes.
    pub fn read_head(&self) -> Option<bool> {
        if self.in_flight.load(Relaxed) > 0 {
            return None;
        }
        let is_start = !self.is_in_head.load(Relaxed);
        self.is_in_head.store(true, Relaxed);
        Some(is_start)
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
    /// Notes whether the answer now waits for the client. Under HTTP/2 a client can stall an answer
    /// by flow control, without the socket ever blocking.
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
        Self { phase: Phase::Head(0), since: now, is_resting: false }
    }

    /// Says whether the connection is overdue.
    pub fn check(
        &mut self,
        activity: &Activity,
        ClientTimeouts { head, idle }: ClientTimeouts,
        now: Instant,
    ) -> Option<Overdue> {
        let phase = activity.phase();
        if phase != self.phase {
            *self = Self { phase, since: now, is_resting: false };
        }
        let lasted = now.saturating_duration_since(self.since);
        match phase {
            Phase::Head(_) if lasted > head => Some(Overdue::Stuck),
            Phase::Stalled(_) if lasted > STALL => Some(Overdue::Stuck),
            Phase::Idle(_) if lasted > idle.saturating_add(head) => Some(Overdue::Stuck),
            Phase::Idle(_) if lasted > idle => Some(Overdue::Idle(Order::Close)),
            Phase::Idle(_) if lasted > REST_AFTER && !self.is_resting => {
                self.is_resting = true;
                Some(Overdue::Idle(Order::Rest))
            }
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

    const TIMEOUTS: ClientTimeouts =
        ClientTimeouts { head: Duration::from_secs(10), idle: Duration::from_secs(120) };

    #[test]
    fn an_idle_connection_has_its_timeout_and_a_stalled_one_five_minutes() {
        let (activity, start) = (Arc::<Activity>::default(), Instant::now());
        let mut watch = Stopwatch::start(start);
        let mut at =
            |seconds| watch.check(&activity, TIMEOUTS, start + Duration::from_secs(seconds));
        drop(activity.begin());
        assert!(
            [0, 6, 120, 121].map(&mut at)
                == [
                    None,
                    Some(Overdue::Idle(Order::Rest)),
                    None,
                    Some(Overdue::Idle(Order::Close))
                ]
        );
        let _call = activity.begin();
        assert!([122, 1_000].map(&mut at) == [None, None]);
        activity.wrote(true);
        assert!([1_000, 1_300, 1_301].map(&mut at) == [None, None, Some(Overdue::Stuck)]);
    }

    #[test]
    fn an_answer_that_flow_control_holds_is_stalled_too() {
        let (activity, start) = (Arc::<Activity>::default(), Instant::now());
        let (mut watch, mut call) = (Stopwatch::start(start), activity.begin());
        let mut is_stuck = |at| watch.check(&activity, TIMEOUTS, start + at).is_some();
        call.set_held(true);
        assert!(!is_stuck(Duration::ZERO));
        call.set_held(true);
        assert!(!is_stuck(STALL * 2), "the client has taken a part since");
        assert!(is_stuck(STALL * 4));
    }
}
