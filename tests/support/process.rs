//! A child process whose output is kept, and which ends with its test.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::eventually_some;

/// The binary under test, with an environment that cannot steer it. `BENCH_BINARY` names another build.
pub fn binary() -> Command {
    let built = env!("CARGO_BIN_EXE_faas-federated");
    let mut command = Command::new(std::env::var_os("BENCH_BINARY").unwrap_or(built.into()));
    let kept = ["PATH", "TMPDIR", "LLVM_PROFILE_FILE"];
    command.env_clear().envs(std::env::vars().filter(|(name, _)| kept.contains(&name.as_str())));
    command.stdin(Stdio::null());
    command
}

pub struct Process {
    child: Child,
    /// Files rather than pipes, so that a talkative child never blocks.
    output: TempDir,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with(command, None)
    }

    /// `stderr` takes the place of the file.
    pub fn spawn_with(command: &mut Command, stderr: Option<Stdio>) -> Self {
        let output = TempDir::new().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        let stderr = stderr.unwrap_or(file("stderr").into());
        let child = command.stdout(file("stdout")).stderr(stderr).spawn().unwrap();
        Self { child, output }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn stdout(&self) -> String {
        whole_lines(self.output.path().join("stdout"))
    }

    pub fn stderr(&self) -> String {
        whole_lines(self.output.path().join("stderr"))
    }

    /// Waits for a line on stdout that starts so, and returns the rest of it.
    pub async fn await_printed(&mut self, start: &str) -> String {
        eventually_some(&format!("`{start}` on stdout"), async || {
            let exit = self.exit_status();
            let found =
                self.stdout().lines().find_map(|line| Some(line.strip_prefix(start)?.into()));
            assert!(found.is_some() || exit.is_none(), "it ended early, with {exit:?}");
            found
        })
        .await
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it has been waited for, its ID may be another process's.
        if self.exit_status().is_none() {
            kill_process(self.pid(), signal).unwrap();
        }
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits for the end. `None` if a signal ended it.
    pub async fn exit_code(&mut self) -> Option<i32> {
        eventually_some("the process to end", async || self.exit_status()).await.code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        let logs = self.stderr();
        if std::thread::panicking() {
            let lines: Vec<_> = logs.lines().collect();
            eprintln!("--- the last logs of process {} ---", self.child.id());
            for line in &lines[lines.len().saturating_sub(40)..] {
                eprintln!("{line:.400}");
            }
        } else if let Some(start) = logs.find("panicked at") {
            panic!("the process {:.2000}", &logs[start..]);
        }
    }
}

fn whole_lines(path: PathBuf) -> String {
    let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    text[..text.rfind('\n').map_or(0, |end| end + 1)].into()
}
