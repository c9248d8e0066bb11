//! A worker: one thread with its own runtime, client connections and backend pools.

use std::cell::RefCell;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc as blocking};
use std::time::Duration;

use slab::Slab;
use tokio::runtime::{Builder, Handle, LocalOptions};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::task::AbortHandle;
use tokio::time::{Instant, MissedTickBehavior, interval};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::activity::{Activity, Order, Overdue, Stopwatch};
use super::connection::Connection;
use super::context::WorkerContext;
use super::permit::ConnectionPermit;
use crate::invoke::Invoker;
use crate::vital::Vital;

const SWEEP_EVERY: Duration = Duration::from_millis(100);
/// Client timeouts need less precision than the pools, and there can be many more clients.
const POOL_SWEEPS_PER_CLIENT_SWEEP: u64 = 3;
const INBOX: usize = 1024;

/// A worker, as other threads see it: the accepting thread hands it connections, and the admin
/// listener reads its counts.
pub struct Worker {
    inbox: mpsc::Sender<(TcpStream, SocketAddr, ConnectionPermit)>,
    connections: Arc<AtomicUsize>,
    runtime: Handle,
}

/// A worker, as its own tasks see it.
struct WorkerState {
    context: Arc<WorkerContext>,
    invoker: Rc<Invoker>,
    clients: RefCell<Slab<WatchedClient>>,
}

/// What the sweep needs to time one connection out.
struct WatchedClient {
    activity: Arc<Activity>,
    stopwatch: Stopwatch,
    task: AbortHandle,
}

/// Takes a connection off its worker's list, however its task ends.
struct Listed {
    worker: Rc<WorkerState>,
    key: usize,
}

impl Worker {
    /// Starts a worker's thread, which holds `running` until its last connection has closed.
    pub fn start(
        index: usize,
        context: Arc<WorkerContext>,
        running: TaskTrackerToken,
    ) -> io::Result<Self> {
        let (inbox, arrivals) = mpsc::channel(INBOX);
        let (report, started) = blocking::channel();
        std::thread::Builder::new().name(format!("worker-{index}")).spawn(move || {
            let _vital = Vital("a worker");
            match Builder::new_current_thread().enable_all().build_local(LocalOptions::default()) {
                Ok(runtime) => {
                    let _ = report.send(Ok(runtime.handle().clone()));
                    let invoker = Rc::new(Invoker::new(context.invoke.clone()));
                    let local =
                        Rc::new(WorkerState { context, invoker, clients: RefCell::default() });
                    runtime.block_on(local.run(arrivals));
                }
                Err(error) => drop(report.send(Err(error))),
            }
            drop(running);
        })?;
        let runtime = started.recv().map_err(io::Error::other)??;
        Ok(Self { inbox, connections: Arc::default(), runtime })
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Relaxed)
    }

    pub fn tasks(&self) -> usize {
        self.runtime.metrics().num_alive_tasks()
    }

    /// Hands an accepted connection to this worker.
    pub async fn take(&self, stream: TcpStream, peer: SocketAddr, permit: OwnedSemaphorePermit) {
        let permit = ConnectionPermit::new(self.connections.clone(), permit);
        // This fails only at shutdown, where closing the connection is right.
        let _ = self.inbox.send((stream, peer, permit)).await;
    }
}

impl WorkerState {
    async fn run(
        self: Rc<Self>,
        mut arrivals: mpsc::Receiver<(TcpStream, SocketAddr, ConnectionPermit)>,
    ) {
        let mut ticks = interval(SWEEP_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut sweeps = 0;
        loop {
            tokio::select! {
                Some((stream, peer, permit)) = arrivals.recv() => self.adopt(stream, peer, permit),
                _ = ticks.tick() => {
                    let (now, is_closing) = (Instant::now(), self.context.closing.is_cancelled());
                    self.invoker.sweep(now);
                    if !is_closing {
                        self.invoker.keep_warm(now);
                    }
                    sweeps += 1;
                    if is_closing || sweeps % POOL_SWEEPS_PER_CLIENT_SWEEP == 0 {
                        self.sweep(now, is_closing);
                    }
                    let is_empty =
                        self.clients.borrow().is_empty() && self.invoker.tunnels.is_empty();
                    if is_closing && is_empty && arrivals.is_empty() {
                        return;
                    }
                }
            }
        }
    }

    fn adopt(self: &Rc<Self>, stream: TcpStream, address: SocketAddr, permit: ConnectionPermit) {
        let Ok(stream) = tokio::net::TcpStream::from_std(stream) else { return };
        let activity = Arc::<Activity>::default();
        let mut clients = self.clients.borrow_mut();
        let listed = Listed { worker: self.clone(), key: clients.vacant_key() };
        let connection = Connection {
            context: self.context.clone(),
            invoker: self.invoker.clone(),
            address,
            activity: activity.clone(),
            permit,
        };
        let task = tokio::task::spawn_local(async move {
            connection.serve(stream).await;
            drop(listed);
        });
        clients.insert(WatchedClient {
            activity,
            stopwatch: Stopwatch::start(Instant::now()),
            task: task.abort_handle(),
        });
    }

    /// Aborts the connections that are stuck, and gives the others their orders.
    fn sweep(&self, now: Instant, is_closing: bool) {
        /// At shutdown, a client that has only just connected gets this long to send its request.
        const LAST_CHANCE: Duration = Duration::from_secs(1);
        for (_, client) in self.clients.borrow_mut().iter_mut() {
            let activity = &*client.activity;
            let is_unused = activity.is_unused();
            let mut timeouts = self.context.timeouts;
            if is_closing && is_unused {
                timeouts.head = timeouts.head.min(LAST_CHANCE);
            }
            match client.stopwatch.check(activity, timeouts, now) {
                Some(Overdue::Stuck) => client.task.abort(),
                _ if is_closing && !is_unused => activity.give(Order::Close),
                Some(Overdue::Idle(order)) => activity.give(order),
                None => {}
            }
        }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.worker.clients.borrow_mut().try_remove(self.key);
    }
}
