//! What long-running commands need of the process: a runtime, signals, descriptors, the terminal.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getpgrp, getrlimit, setrlimit};
use rustix::termios::tcgetpgrp;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::CliError;

/// There are two, so that decoding one large listing does not hold up the API and the probes.
const CONTROL_THREADS: usize = 2;

/// Starts the control runtime, and runs a command on it to its end.
pub fn block_on<T>(work: impl Future<Output = Result<T, CliError>>) -> Result<T, CliError> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime =
        builder.worker_threads(CONTROL_THREADS).thread_name("control").enable_all().build();
    let runtime = runtime.map_err(|error| CliError::System("start a runtime", error))?;
    let result = runtime.block_on(work);
    // A blocked read of standard input, or of DNS, must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Many systems start a process with a limit of 1,024 open files, and let it ask for more.
pub fn raise_descriptor_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "the limit on open files cannot be raised");
    }
}

/// Waits until standard input may be read. A background job that reads its terminal is stopped.
pub async fn foreground() {
    while tcgetpgrp(std::io::stdin()).is_ok_and(|owner| owner != getpgrp()) {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// The signals that ask the process to end.
pub struct ShutdownSignals(Vec<Signal>);

impl ShutdownSignals {
    /// Listens for SIGTERM and Ctrl-C.
    pub fn of_a_service() -> Result<Self, CliError> {
        Self::of(&[SignalKind::terminate(), SignalKind::interrupt()])
    }

    /// Listens for SIGTERM, Ctrl-C and the closing of the terminal.
    pub fn of_a_terminal() -> Result<Self, CliError> {
        Self::of(&[SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()])
    }

    fn of(kinds: &[SignalKind]) -> Result<Self, CliError> {
        let signals: std::io::Result<_> = kinds.iter().map(|kind| signal(*kind)).collect();
        signals.map(Self).map_err(|error| CliError::System("listen for signals", error))
    }

    /// Waits for any of the signals.
    pub async fn next(&mut self) {
        let arrivals = self.0.iter_mut().map(|signal| Box::pin(signal.recv()));
        futures_util::future::select_all(arrivals).await;
    }
}
