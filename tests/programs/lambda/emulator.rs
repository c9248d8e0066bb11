//! AWS's Runtime Interface Emulator, running the real shim around `watchdog.py`.

use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use rustix::process::{Signal, kill_process_group};
use tempfile::TempDir;

use crate::programs::program::program;
use crate::support::{Endpoint, Process, eventually, free_ports};

pub struct Emulator {
    pub endpoint: Endpoint,
    process: Process,
    _folder: TempDir,
}

/// `scripts/build-shim --profile dev` puts it beside the main program.
pub fn shim() -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_faas-federated")).with_file_name("faas-lambda-shim")
}

impl Emulator {
    /// `variables` are the function's environment.
    pub async fn start(variables: &[(&str, &str)]) -> Self {
        // These programs cannot say which port they were given, so they are told free ones.
        let [front, runtime_api, watchdog, upstream] =
            free_ports().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        // As in an image, the secrets' folder is a link to one that does not exist yet.
        let folder = TempDir::new().unwrap();
        let secrets = folder.path().join("secrets");
        std::os::unix::fs::symlink(folder.path().join("tmp/secrets"), &secrets).unwrap();

        let mut command = program("aws-lambda-rie");
        command.arg(format!("--runtime-interface-emulator-address={front}"));
        command.arg(format!("--runtime-api-address={runtime_api}"));
        command.arg(shim()).args(["python3", "tests/programs/lambda/watchdog.py"]);
        command.env("port", watchdog.port().to_string()).env("secret_mount_path", secrets);
        command.env("mode", "http").env("upstream_url", format!("http://{upstream}"));
        command.envs(variables.iter().copied()).process_group(0);
        let (process, endpoint) = (Process::spawn(&mut command), Endpoint::at(front));
        eventually("the emulator to listen", async || endpoint.connect().await.is_ok()).await;
        Self { endpoint, process, _folder: folder }
    }

    pub fn output(&self) -> String {
        self.process.stdout() + &self.process.stderr()
    }
}

impl Drop for Emulator {
    /// On SIGTERM the emulator ends the shim. `watchdog.py` ends when its parent has.
    fn drop(&mut self) {
        let _ = kill_process_group(self.process.pid(), Signal::TERM);
        let deadline = std::time::Instant::now() + crate::support::DEADLINE;
        while self.process.exit_status().is_none() && std::time::Instant::now() < deadline {
            std::thread::sleep(crate::support::ms(10));
        }
    }
}
