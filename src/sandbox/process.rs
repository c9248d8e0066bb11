//! Runs one process in a directory and a process group of its own, and removes both afterwards.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, PipeReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use bytes::Bytes;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};

const MAX_OUTPUT: usize = 8 << 20;
/// All that a function sees of the sandbox's own environment.
const INHERITED: [&str; 4] = ["PATH", "LANG", "LC_ALL", "TZ"];

/// All that is needed to run one process. The watchdog makes one for each call.
pub struct Job {
    pub program: String,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, OsString)>,
    pub secrets: Vec<(String, Bytes)>,
    pub input: Bytes,
    /// Whether standard error joins standard output.
    pub combine_output: bool,
    pub timeout: Duration,
}

/// How a process that ran to its end exited, and what it wrote to standard output and error.
pub struct JobOutput {
    pub status: ExitStatus,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

/// Why a process did not run to its end. The text follows "fprocess `…` failed:".
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it wrote more than {MAX_OUTPUT} bytes")]
    TooMuchOutput,
    #[error("it ran out of time")]
    TimedOut,
    #[error("its caller left")]
    Abandoned,
}

/// Kills the process and whatever it started, even if the runtime drops the task.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // This fails when no process of the group is left.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Job {
    pub async fn run(self, abandoned: impl Future<Output = ()>) -> Result<JobOutput, JobError> {
        let directory = tempfile::Builder::new()
            .prefix("faas-sandbox-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let (mut child, output, errors) = self.spawn(directory.path())?;
        let group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let outcome = tokio::select! {
            outcome = communicate(&mut child, &self.input, output, errors) => outcome,
            () = tokio::time::sleep(self.timeout) => Err(JobError::TimedOut),
            () = abandoned => Err(JobError::Abandoned),
        };
        drop(group);
        // This reaps the process, and kills it first if it has left its group.
        let _ = child.kill().await;
        outcome
    }

    /// Returns the ends from which to read standard output and standard error.
    fn spawn(&self, directory: &Path) -> io::Result<(Child, PipeReader, PipeReader)> {
        let secrets = directory.join("secrets");
        fs::create_dir(&secrets)?;
        for (name, value) in &self.secrets {
            fs::write(secrets.join(name), value)?;
        }
        let (output, stdout) = io::pipe()?;
        let (errors, stderr) = io::pipe()?;
        let child = Command::new(&self.program)
            .args(&self.arguments)
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs([("HOME", directory), ("TMPDIR", directory)])
            .envs(self.environment.iter().map(|(name, value)| (name, value)))
            .env("SANDBOX_SECRETS", secrets)
            .current_dir(directory)
            .stdin(Stdio::piped())
            .stderr(if self.combine_output { stdout.try_clone()? } else { stderr })
            .stdout(stdout)
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        Ok((child, output, errors))
    }
}

async fn communicate(
    child: &mut Child,
    input: &[u8],
    output: PipeReader,
    errors: PipeReader,
) -> Result<JobOutput, JobError> {
    let stdin = child.stdin.take();
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A function need not read its input.
            let _ = stdin.write_all(input).await;
        }
        Ok(())
    };
    let ((), output, errors) = tokio::try_join!(feed, drain(output), drain(errors))?;
    Ok(JobOutput { status: child.wait().await?, output, errors })
}

async fn drain(pipe: PipeReader) -> Result<Vec<u8>, JobError> {
    let mut bytes = Vec::new();
    let mut pipe = Receiver::from_owned_fd(pipe.into())?.take(MAX_OUTPUT as u64 + 1);
    if pipe.read_to_end(&mut bytes).await? > MAX_OUTPUT {
        return Err(JobError::TooMuchOutput);
    }
    Ok(bytes)
}
