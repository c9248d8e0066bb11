//! Loads something again whenever a file that it was loaded from changes.
//!
//! `detector` says when a file may have changed. This file then runs the [`Loader`], waits a
//! moment, and reads the files again. It reports the outcome only if both reads agree, so that a
//! file which is still being saved is not taken for the finished one.

mod detector;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use self::detector::ChangeDetector;
pub use self::detector::Doorbell;
use super::sources::Sources;

/// The time between the two reads that must agree.
const STEADY: Duration = Duration::from_millis(100);
/// Longer, since a save may pass through an empty or a missing file.
const STEADY_IF_BAD: Duration = Duration::from_millis(300);

/// Builds a value from files.
pub trait Loader: Send + 'static {
    type Output;
    /// Compared, so that an error that stays the same is reported once.
    type Error: Clone + PartialEq;

    const THREAD_NAME: &str;

    /// The file that is polled every time. The others take turns.
    fn main_file(&self) -> &Path;

    /// Must read every file through `sources`, since only those are watched.
    fn load(&self, sources: &mut Sources) -> Result<Self::Output, Self::Error>;

    /// Changes whenever a source that is no file does. That source also rings the doorbell.
    fn version(&self) -> u64 {
        0
    }
}

/// Watches until it is dropped.
#[derive(Debug)]
pub struct Watcher {
    stopped: Arc<AtomicBool>,
}

impl Watcher {
    /// Calls `on_change` on a thread of its own with each new outcome. `known` is what the first
    /// load read.
    pub fn spawn<L: Loader>(
        loader: L,
        known: Sources,
        doorbell: Doorbell,
        on_change: impl FnMut(Result<L::Output, L::Error>) + Send + 'static,
    ) -> io::Result<Self> {
        let stopped = Arc::new(AtomicBool::new(false));
        let reloader = Reloader { loader, doorbell, stopped: stopped.clone() };
        thread::Builder::new()
            .name(L::THREAD_NAME.into())
            .spawn(move || reloader.run(known, on_change))?;
        Ok(Self { stopped })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}

struct Reloader<L> {
    loader: L,
    doorbell: Doorbell,
    stopped: Arc<AtomicBool>,
}

impl<L: Loader> Reloader<L> {
    fn run(self, mut known: Sources, mut on_change: impl FnMut(Result<L::Output, L::Error>)) {
        let _vital = crate::vital::Vital("a watcher of files");
        let mut last_error = None;
        while self.wait_for_change(&known) {
            let mut sources = Sources::default();
            let outcome = self.loader.load(&mut sources);
            thread::sleep(if outcome.is_ok() { STEADY } else { STEADY_IF_BAD });
            let is_repetition = sources == known && !sources.is_provisional;
            if is_repetition || !sources.are_unchanged() || self.is_stopped() {
                continue;
            }
            known = sources;
            let error = outcome.as_ref().err().cloned();
            if error.is_none() || error != last_error {
                on_change(outcome);
            }
            last_error = error;
        }
    }

    /// `false` once stopped.
    fn wait_for_change(&self, known: &Sources) -> bool {
        // Made before each comparison, so that no change falls between the two.
        let new_detector =
            || ChangeDetector::new(&self.doorbell, self.loader.main_file(), known.paths());
        let mut detector = new_detector();
        while known.version == self.loader.version() && known.are_unchanged() {
            while !detector.wait() {
                if self.is_stopped() {
                    return false;
                }
                if known.is_provisional || (known.has_failed_read() && !known.are_unchanged()) {
                    return true;
                }
            }
            // The save may have replaced a watched directory, though the content is the same.
            detector = new_detector();
        }
        !self.is_stopped()
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}
