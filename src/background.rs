//! Threads for work that must not wait behind the control plane's.

use std::io;

use tokio::runtime::{Builder, Handle};

/// A runtime on a thread of its own, for as long as the process runs.
pub fn runtime(name: &str) -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let run = move || runtime.block_on(std::future::pending::<()>());
    std::thread::Builder::new().name(name.into()).spawn(run)?;
    Ok(handle)
}
