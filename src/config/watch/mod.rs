//! Loads the routing file again whenever it, or a file that it names, changes.

mod alarm;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use self::alarm::Alarm;
use super::error::Fault;
use super::files::Sources;
use super::load::load_noting;
use super::{Config, ConfigError};

/// The time between the two reads that must agree.
const STEADY: Duration = Duration::from_millis(100);
/// Longer, since a save may pass through an empty or a missing file.
const STEADY_IF_BAD: Duration = Duration::from_millis(300);

/// Watches until it is dropped.
#[derive(Debug)]
pub struct Watcher {
    stopped: Arc<AtomicBool>,
}

impl Watcher {
    /// Loads the file, and then calls `on_change` on a thread of its own with each new outcome.
    pub fn start(
        path: &Path,
        on_change: impl FnMut(Result<Config, ConfigError>) + Send + 'static,
    ) -> Result<(Config, Self), ConfigError> {
        let mut sources = Sources::default();
        let config = load_noting(path, &mut sources)?;
        let stopped = Arc::new(AtomicBool::new(false));
        let reloader = Reloader { path: path.to_owned(), stopped: stopped.clone() };
        thread::Builder::new()
            .name("config".into())
            .spawn(move || reloader.run(sources, on_change))
            .map_err(|error| {
                Fault::new(format!("cannot watch it: {error}")).within(&path.display().to_string())
            })?;
        Ok((config, Self { stopped }))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}

struct Reloader {
    path: PathBuf,
    stopped: Arc<AtomicBool>,
}

impl Reloader {
    fn run(self, mut known: Sources, mut on_change: impl FnMut(Result<Config, ConfigError>)) {
        let mut last_error = None;
        while self.wait_for_change(&known) {
            let mut sources = Sources::default();
            let outcome = load_noting(&self.path, &mut sources);
            thread::sleep(if outcome.is_ok() { STEADY } else { STEADY_IF_BAD });
            if sources == known || !sources.are_unchanged() || self.is_stopped() {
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
        // Set before each comparison, so that no change falls between the two.
        let mut alarm = Alarm::set(&self.path, known.paths());
        while known.are_unchanged() {
            while !alarm.wait() {
                if self.is_stopped() {
                    return false;
                }
            }
            // The save may have replaced a watched directory, though the content is the same.
            alarm = Alarm::set(&self.path, known.paths());
        }
        !self.is_stopped()
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}
