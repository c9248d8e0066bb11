//! Keeps a connection of a pool ready for the next call.
//!
//! Two take turns: before the newer one has been idle too long, the other asks for `/healthz`, and
//! so becomes the newer. A new connection asks too, since servers time an unused one differently.
//! A connection that calls are using does not count. So beside a shared HTTP/2 connection, a second
//! one is ready before the first runs out of streams.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use http::Request;
use http::header::{HOST, USER_AGENT};
use http_body_util::{BodyExt, Limited};
use tokio::time::{Instant, timeout};

use super::connect::Offer;
use super::message::Payload;
use super::pool::{Pool, PooledConnection};
use super::transport::AGENT;

/// Two of a worker's sweeps.
const MARGIN: Duration = Duration::from_millis(200);

/// Over time, a pool sends no more than one request in this long. Learning takes a burst of them.
const PERIOD: Duration = Duration::from_secs(1);
const BURST: u32 = 30;

const MAX_ANSWER_BYTES: usize = 64 << 10;

/// One worker's pool for one backend, with what it takes to keep a connection in it ready.
pub struct Warmer<B: Payload> {
    pub pool: Rc<Pool<B>>,
    /// When a call last went to its backend, or had it next in line.
    pub wanted_at: Cell<Option<Instant>>,
    is_busy: Cell<bool>,
    /// What a new connection took, with its first answer.
    handshake: Cell<Duration>,
    /// When it will have earned its whole burst back.
    rested_at: Cell<Instant>,
}

#[derive(Clone, Copy)]
struct Idle {
    since: Instant,
    expires: Instant,
}

#[derive(Debug, PartialEq, Eq)]
enum Step {
    Wait,
    /// The idle connection at this position.
    Refresh(usize),
    Connect,
}

struct Outlook {
    now: Instant,
    /// How long a connection may be idle and still take a call.
    safe: Duration,
    /// How long before its time a connection's successor is begun.
    lead: Duration,
    /// The oldest is then left alone, to see how long the backend keeps it.
    is_learning: bool,
}

impl Outlook {
    /// `idle` has the last used last.
    fn next_step(
        &self,
        idle: impl DoubleEndedIterator<Item = Idle> + ExactSizeIterator + Clone,
    ) -> Step {
        let soon = self.now + self.lead;
        let lasts = |times: Idle| soon < times.expires && soon < times.since + self.safe;
        let has_just_served = |times: Idle| self.now < times.since + MARGIN / 4;
        if idle.clone().rev().any(|times| lasts(times) || has_just_served(times)) {
            return Step::Wait;
        }
        // The newest stays where calls can have it.
        let others = idle.enumerate().skip(self.is_learning.into()).rev().skip(1);
        let mut lasting = others.filter(|(_, times)| soon + self.lead < times.expires);
        lasting.next().map_or(Step::Connect, |(position, _)| Step::Refresh(position))
    }
}

impl<B: Payload + Default> Warmer<B> {
    pub fn new(pool: Pool<B>) -> Self {
        Self {
            pool: Rc::new(pool),
            wanted_at: Cell::default(),
            is_busy: Cell::default(),
            handshake: Cell::default(),
            rested_at: Cell::new(Instant::now()),
        }
    }

    /// For a worker to call at each sweep.
    pub fn tend(self: &Rc<Self>, now: Instant) {
        let limit = &self.pool.backend.idle_limit;
        let outlook = Outlook {
            now,
            safe: limit.safe(),
            lead: MARGIN + self.handshake.get(),
            is_learning: limit.claim_learning(now),
        };
        if self.is_busy.get() || self.rested_at.get() > now + PERIOD * BURST {
            return;
        }
        let idle = &mut self.pool.state.borrow_mut().idle;
        let times = idle
            .iter()
            .map(|connection| Idle { since: connection.idle_since, expires: connection.expires });
        let connection = match outlook.next_step(times) {
            Step::Wait => return,
            Step::Refresh(position) => Some(idle.remove(position)),
            Step::Connect => None,
        };
        self.is_busy.set(true);
        self.rested_at.set(self.rested_at.get().max(now) + PERIOD);
        let warmer = self.clone();
        tokio::task::spawn_local(async move {
            warmer.refresh(connection).await;
            warmer.is_busy.set(false);
        });
    }

    /// A failure is left for the probes to find.
    async fn refresh(&self, idle: Option<Box<PooledConnection<B>>>) -> Option<()> {
        let (pool, started, is_new) = (&self.pool, Instant::now(), idle.is_none());
        let mut connection = match idle {
            Some(connection) => connection,
            None => pool.connect(Offer::Any).await.ok()?,
        };
        let limit = pool.backend.client().timeouts.connect;
        if timeout(limit, self.ask(&mut connection)).await != Ok(Some(())) {
            pool.close(&connection);
            return None;
        }
        if is_new {
            self.handshake.set(started.elapsed());
        }
        pool.put(connection, Instant::now());
        Some(())
    }

    /// Any whole answer will do.
    async fn ask(&self, connection: &mut PooledConnection<B>) -> Option<()> {
        let request = Request::get(format!("{}/healthz", self.pool.backend.prefix))
            .header(HOST, &self.pool.host_header)
            .header(USER_AGENT, AGENT);
        let response = connection.sender.send(request.body(B::default()).ok()?).await.ok()?;
        Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await.ok().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_connection_stays_ready_while_another_is_refreshed() {
        let (start, seconds) = (Instant::now(), Duration::from_secs);
        let now = start + seconds(100);
        // Each connection as how long it has been idle, and how long it has left.
        type Case = (&'static str, &'static [(u64, u64)], bool, Step);
        let cases: [Case; 8] = [
            ("no connection", &[], false, Step::Connect),
            ("the only one lasts", &[(3, 40)], false, Step::Wait),
            ("the only one is due", &[(4, 40)], false, Step::Connect),
            ("the older takes its turn", &[(8, 40), (4, 40)], false, Step::Refresh(0)),
            ("learning spares the oldest", &[(8, 40), (4, 40)], true, Step::Connect),
            ("learning, with a third", &[(20, 40), (8, 40), (4, 40)], true, Step::Refresh(1)),
            ("the older expires soon", &[(8, 2), (4, 40)], false, Step::Connect),
            ("the newer expires soon", &[(5, 40), (1, 1)], false, Step::Refresh(0)),
        ];
        for (case, idle, is_learning, expected) in cases {
            let outlook = Outlook { now, safe: seconds(5), lead: seconds(1), is_learning };
            let times = |(age, left): &(u64, u64)| Idle {
                since: now - seconds(*age),
                expires: now + seconds(*left),
            };
            assert_eq!(outlook.next_step(idle.iter().map(times)), expected, "{case}");
        }
    }
}
