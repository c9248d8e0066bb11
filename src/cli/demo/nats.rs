//! A NATS server for the demo's queue, if the machine has one.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use tokio::process::{Child, Command};

const PROGRAM: &str = "nats-server";
/// The shell ends the server when its own input closes, and so however the demo ends.
const SUPERVISOR: &str = r#""$@" & read -r _; kill $!"#;
const START_POLLS: u32 = 500;
const POLL_PAUSE: Duration = Duration::from_millis(20);

pub struct Nats {
    pub url: String,
    _supervisor: Child,
}

/// The file in which the server says which port it was given.
#[derive(Deserialize)]
struct Ports {
    nats: [String; 1],
}

impl Nats {
    /// `None` if `nats-server` is not on PATH, or does not start.
    pub async fn start(directory: &Path, token: &str) -> Option<Self> {
        let path = std::env::var_os("PATH")?;
        let program = std::env::split_paths(&path)
            .map(|folder| folder.join(PROGRAM))
            .find(|file| file.is_file())?;
        let settings = directory.join("nats.conf");
        std::fs::write(&settings, format!("authorization {{ token: {token:?} }}\n")).ok()?;
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR, "sh"]).arg(program).arg("--config").arg(settings);
        command.args(["--jetstream", "--addr", "127.0.0.1", "--port", "-1"]);
        command.arg("--store_dir").arg(directory).arg("--ports_file_dir").arg(directory);
        let supervisor = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        for _ in 0..START_POLLS {
            if let Some(Ports { nats: [url] }) = read_ports(directory) {
                return Some(Self { url, _supervisor: supervisor });
            }
            tokio::time::sleep(POLL_PAUSE).await;
        }
        tracing::warn!("{PROGRAM} has not started, so the demo goes without a queue");
        None
    }
}

fn read_ports(directory: &Path) -> Option<Ports> {
    let mut files = std::fs::read_dir(directory).ok()?.flatten().map(|entry| entry.path());
    let file = files.find(|file| file.extension().is_some_and(|extension| extension == "ports"))?;
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}
