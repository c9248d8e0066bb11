//! `sandbox` and `demo`, with functions that really run.

mod api;
mod calls;
mod demo;
mod lifetime;
mod queue;

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::support::{
    Endpoint, Process, Spec, binary, eventually, eventually_some, function, password,
};
use tempfile::TempDir;

/// Dereferences to its [`Endpoint`], logged in as `admin`.
struct Sandbox {
    process: Process,
    endpoint: Endpoint,
    scratch: Scratch,
}

impl Sandbox {
    async fn start() -> Self {
        let scratch = Scratch::new();
        let password_file = scratch.file("password");
        fs::write(&password_file, password("admin") + "\n").unwrap();
        let mut command = binary();
        command.args(["sandbox", "--listen", "127.0.0.1:0", "--namespace", "team-a"]);
        command.arg("--password-file").arg(password_file);
        command.env("TMPDIR", scratch.temporary()).env("OWN_SETTING", "private");
        let mut process = Process::spawn(&mut command);
        let endpoint = printed_endpoint(&mut process).await.login("admin");
        Self { process, endpoint, scratch }
    }

    async fn with(spec: Spec) -> Self {
        let sandbox = Self::start().await;
        sandbox.deploy(spec).await.expect(202);
        sandbox
    }
}

impl Deref for Sandbox {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

async fn printed_endpoint(process: &mut Process) -> Endpoint {
    Endpoint::at(process.await_printed("listening on http://").await.parse().unwrap())
}

fn program(name: &str, fprocess: &str) -> Spec {
    function(name).field("envProcess", fprocess)
}

/// `fprocess` knows no quoting, so the script travels in the environment.
fn script(name: &str, text: &str) -> Spec {
    program(name, r#"sh -c eval${IFS}"$script""#).env("script", text)
}

/// Where a test and its functions meet.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        fs::create_dir(scratch.temporary()).unwrap();
        scratch
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The binary's `TMPDIR`.
    fn temporary(&self) -> PathBuf {
        self.file("tmp")
    }

    fn leftovers(&self) -> Vec<String> {
        fs::read_dir(self.temporary())
            .unwrap()
            .map(|entry| entry.unwrap().path().display().to_string())
            .collect()
    }

    /// A function that starts a second process, and outlasts any test.
    fn sleeper(&self, name: &str) -> Spec {
        script(name, r#"sleep 100 & echo $$ $! > "$pids"; wait"#)
            .env("pids", self.file("pids").to_str().unwrap())
    }

    /// Waits for a sleeper to start, and returns its two processes.
    async fn sleepers(&self) -> Vec<u32> {
        let read =
            async || fs::read_to_string(self.file("pids")).ok().filter(|text| text.ends_with('\n'));
        let pids = eventually_some("the function to start", read).await;
        fs::remove_file(self.file("pids")).unwrap();
        pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }
}

/// An orphan stays a zombie for as long as `init` likes.
fn is_running(pid: u32) -> bool {
    let stat = fs::read_to_string(Path::new("/proc").join(pid.to_string()).join("stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

async fn await_ended(pids: &[u32]) {
    eventually("the function's processes to end", async || !pids.iter().copied().any(is_running))
        .await;
}
