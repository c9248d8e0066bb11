//! Lets a call drive its HTTP/1 connection from its own task.
//!
//! hyper's connection is a future, which is usually a task of its own. The call and that task would
//! then wake each other at every step. Here the call polls the connection itself, while it waits for
//! the answer or for a part of its body. At any other time the connection's *keeper* task does so:
//! while the connection is idle, or its caller is slow to read, or an upload outlasts the answer.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;
use tokio::task::AbortHandle;

/// How often [`Driver::drive`] polls before it yields.
const MAX_ROUNDS: usize = 8;

type ConnectionFuture = Pin<Box<dyn Future<Output = hyper::Result<()>>>>;

/// One connection's future, which its keeper and its present call share.
pub struct Driver {
    /// `None` once the connection has ended.
    connection: RefCell<Option<ConnectionFuture>>,
    signal: Arc<Signal>,
    /// Wakes `signal`. The connection and its channels are polled with no other waker.
    waker: Waker,
}

/// Passes a wake-up on to whoever is to poll the connection next. The connection's socket and
/// channels all belong to one worker, so every wake-up comes from that worker's thread. The fields
/// are atomic only because a waker must be `Send`.
#[derive(Default)]
struct Signal {
    /// Whether there has been a wake-up since the connection was last polled.
    is_due: AtomicBool,
    /// Whether a call is inside [`Driver::quietly`], and so will see `is_due` without being woken.
    is_attended: AtomicBool,
    /// Set while a call waits.
    call: AtomicWaker,
    keeper: AtomicWaker,
}

/// Closes the connection when its keeper ends, or is aborted.
struct Keeper(Rc<Driver>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_due.store(true, Relaxed);
        if !self.is_attended.load(Relaxed) {
            self.call.take().map_or_else(|| self.keeper.wake(), Waker::wake);
        }
    }
}

impl Driver {
    /// Returns the driver and its keeper. Aborting the keeper closes the connection.
    pub fn start(connection: ConnectionFuture) -> (Rc<Self>, AbortHandle) {
        let signal = Arc::<Signal>::default();
        let waker = Waker::from(signal.clone());
        let driver = Rc::new(Self { connection: RefCell::new(Some(connection)), signal, waker });
        driver.poll_connection();
        let keeper = Keeper(driver.clone());
        let keeping = tokio::task::spawn_local(poll_fn(move |context| keeper.poll(context)));
        (driver, keeping.abort_handle())
    }

    /// Runs `work` without waking a task. If `work` makes the connection due, [`Self::drive`] must follow.
    pub fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        self.signal.is_attended.store(true, Relaxed);
        let result = work();
        self.signal.is_attended.store(false, Relaxed);
        result
    }

    /// Drives the connection until `awaited` is ready.
    pub async fn run<T>(&self, awaited: impl Future<Output = T>, is_idle: impl Fn() -> bool) -> T {
        let mut awaited = pin!(awaited);
        poll_fn(|context| self.drive(context, |context| awaited.as_mut().poll(context), &is_idle))
            .await
    }

    /// Polls the connection and `awaited` in turn, until `awaited` is ready or neither can go on.
    ///
    /// `is_idle` says that the exchange is over, and the connection is ready for its next request. The
    /// connection is then polled only if `awaited` waits.
    pub fn drive<T>(
        &self,
        context: &Context<'_>,
        mut awaited: impl FnMut(&mut Context<'_>) -> Poll<T>,
        is_idle: impl Fn() -> bool,
    ) -> Poll<T> {
        let signal = &*self.signal;
        let mut result = Poll::Pending;
        // A call that was woken for another reason is still registered.
        signal.call.take();
        for round in 0..MAX_ROUNDS {
            self.quietly(|| {
                if signal.is_due.load(Relaxed) && (round > 0 || !is_idle()) {
                    self.poll_connection();
                }
                if result.is_pending() {
                    result = awaited(&mut Context::from_waker(&self.waker));
                }
            });
            match result {
                Poll::Ready(_) if is_idle() || !signal.is_due.load(Relaxed) => return result,
                Poll::Pending if !signal.is_due.load(Relaxed) => {
                    signal.call.register(context.waker());
                    return result;
                }
                _ => {}
            }
        }
        // Other tasks get their turn first.
        if result.is_pending() {
            context.waker().wake_by_ref();
        } else {
            signal.keeper.wake();
        }
        result
    }

    fn poll_connection(&self) {
        self.signal.is_due.store(false, Relaxed);
        let context = &mut Context::from_waker(&self.waker);
        // The call learns of an error through its answer or its body.
        let has_ended =
            |connection: &mut ConnectionFuture| connection.as_mut().poll(context).is_ready();
        if self.connection.borrow_mut().take_if(has_ended).is_some() {
            self.signal.keeper.wake();
        }
    }
}

impl Keeper {
    fn poll(&self, context: &Context<'_>) -> Poll<()> {
        let Self(driver) = self;
        driver.signal.keeper.register(context.waker());
        driver.poll_connection();
        if driver.connection.borrow().is_some() { Poll::Pending } else { Poll::Ready(()) }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.0.connection.take();
    }
}
