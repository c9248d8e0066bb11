//! Ends the process when a part that it cannot do without has panicked. Its supervisor then starts
//! it afresh, where it would otherwise go on passing `/readyz` with a frozen view.

use std::io::Write;

/// `EX_SOFTWARE` from `sysexits.h`: an internal error.
const EXIT_STATUS: i32 = 70;

/// A guard that ends the process if a panic drops it. A thread or task that the federator cannot do
/// without holds one, with its name for the error message.
pub struct Vital(pub &'static str);

impl Drop for Vital {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // Not as a log line, which would still be waiting at the exit.
            let _ =
                writeln!(std::io::stderr(), "error: {} has failed, so the process stops", self.0);
            std::process::exit(EXIT_STATUS);
        }
    }
}

/// Runs a task under a [`Vital`] guard.
pub async fn run<T>(name: &'static str, task: impl Future<Output = T>) -> T {
    let _vital = Vital(name);
    task.await
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn a_task_that_panics_ends_the_process() {
        const IN_CHILD: &str = "VITAL_TEST_CHILD";
        if std::env::var_os(IN_CHILD).is_some() {
            let runtime = tokio::runtime::Runtime::new().unwrap();
            let task = runtime.spawn(super::run("the poller", async { panic!("on purpose") }));
            return drop(runtime.block_on(task));
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child
            .args(["a_task_that_panics_ends", "--nocapture"])
            .env(IN_CHILD, "1")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(super::EXIT_STATUS));
        assert!(String::from_utf8_lossy(&output.stderr).contains("the poller has failed"));
    }
}
