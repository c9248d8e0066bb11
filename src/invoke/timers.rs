//! The timers for one worker's deadlines.

use std::cell::RefCell;
use std::pin::Pin;

use futures_util::future::{Either, select};
use tokio::time::{Instant, Sleep, sleep_until};

/// How many timers a worker keeps while no call uses them.
const MAX_SPARE: usize = 256;

/// Nearly every attempt ends long before its deadline. So its timer is kept for the next attempt,
/// since moving a timer costs far less than starting one and cancelling it.
#[derive(Default)]
pub struct Timers {
    spare: RefCell<Vec<Pin<Box<Sleep>>>>,
}

impl Timers {
    /// Waits for `future`. `None` if the deadline comes first.
    pub async fn timeout_at<F>(&self, deadline: Instant, future: F) -> Option<F::Output>
    where
        F: Future + Unpin,
    {
        let mut timer = self.take(deadline);
        let output = match select(future, &mut timer).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        };
        self.keep(timer);
        output
    }

    fn take(&self, deadline: Instant) -> Pin<Box<Sleep>> {
        let Some(mut timer) = self.spare.borrow_mut().pop() else {
            return Box::pin(sleep_until(deadline));
        };
        timer.as_mut().reset(deadline);
        timer
    }

    fn keep(&self, timer: Pin<Box<Sleep>>) {
        let mut spare = self.spare.borrow_mut();
        if spare.len() < MAX_SPARE {
            spare.push(timer);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_kept_timer_goes_by_its_new_deadline() {
        let timers = Timers::default();
        for (case, first_seconds, second_seconds) in
            [("a later one", 1, 60), ("an earlier one", 60, 1), ("after it has rung", 0, 5)]
        {
            let started = Instant::now();
            let [first, second] = [first_seconds, second_seconds].map(Duration::from_secs);
            assert_eq!(timers.timeout_at(started + first, ready(7)).await, Some(7), "{case}");
            assert_eq!(timers.timeout_at(started + second, pending::<()>()).await, None, "{case}");
            assert_eq!(started.elapsed(), second, "{case}");
        }
    }
}
