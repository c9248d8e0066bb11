//! The commands that ask a federator, and those that need no network.
//!
//! `reading`, `plan`, `changes` and `releases` cover the commands that ask a federator. `calls`,
//! `regions` and `teams` cover what the commands show of those features. `connection` and `output`
//! cover what all of them share, and `tools` the commands that need no network. This file runs the
//! binary.

mod calls;
mod changes;
mod connection;
mod output;
mod plan;
mod reading;
mod regions;
mod releases;
mod teams;
mod tools;

use std::io::Write;
use std::process::Command;

use crate::support::{Backend, Federator, Process, binary, password};
use serde_json::{Value, json};

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// Starts the message of a failed check. It is empty outside table tests.
    case: String,
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Names the row of a table test. The name shows if a later check fails.
    pub fn case(self, name: &str) -> Self {
        Self { case: format!("{name}: "), ..self }
    }

    /// Whether one line of the output holds all of these.
    fn has_line(&self, words: &[&str]) -> bool {
        self.stdout.lines().any(|line| words.iter().all(|word| line.contains(word)))
    }

    #[track_caller]
    pub fn shows(self, words: &[&str]) -> Self {
        let Self { case, stdout, stderr, .. } = &self;
        assert!(self.has_line(words), "{case}no line has {words:?}:\n{stdout}{stderr}");
        self
    }

    /// Expects exit code 1, and one line that holds all of these.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> Self {
        let is_one_line = self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1;
        let is_named = words.iter().all(|word| self.stderr.contains(word));
        assert!(is_one_line && is_named, "expected one line with {words:?}: {self:#?}");
        self.exits(1)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("expected JSON: {self:#?}"))
    }
}

pub async fn run(command: &mut Command) -> Ran {
    let mut process = Process::spawn(command);
    let code = process.exit_code().await;
    Ran { case: String::new(), code, stdout: process.stdout(), stderr: process.stderr() }
}

/// The binary with these words as its arguments. It finds no saved login.
fn command(url: &str, words: &str) -> Command {
    let mut command = binary();
    command.args(words.split(' ')).env("OPENFAAS_URL", url).env("OPENFAAS_CONFIG", "/nonexistent");
    command
}

/// Logged in, and in the routing file's directory.
pub fn as_user(federator: &Federator, user: &str, words: &str) -> Command {
    let url = federator.url().replace("://", &format!("://{user}:{}@", password(user)));
    let mut command = command(&url, words);
    command.current_dir(federator.routing().directory());
    command
}

pub async fn ask(federator: &Federator, words: &str) -> Ran {
    run(&mut as_user(federator, "admin", words)).await
}

/// Runs it on a terminal, which `script` provides. All output arrives as `stdout`.
pub async fn on_terminal(command: &Command, typed: &str) -> Ran {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| format!("'{}'", word.display())).collect();
    let (keyboard, mut keys) = std::io::pipe().unwrap();
    keys.write_all(typed.as_bytes()).unwrap();
    let mut script = Command::new("script");
    script.env_clear().env("TERM", "xterm");
    script.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    run(script.args(["-qec", &words.join(" "), "/dev/null"]).stdin(keyboard)).await
}

/// A server that gives a fixed answer to `status`.
fn answering(status: u16, text: &str) -> Backend {
    let server = Backend::with("server", crate::support::Kind::Gateway).no_login().start();
    server.override_route("GET", "/system/federation/status", status, text);
    server
}

fn status_with(health: &str, reason: &str) -> Value {
    json!({
        "version": "9", "user": "admin", "role": "admin", "time_ms": 0,
        "is_tenant": false, "process": "1", "locked": 0,
        "calls": {"calls": 0, "errors": 0, "seconds": 0},
        "config": {"hash": "abc", "loaded_at": "2026-01-01T00:00:00Z"},
        "backends": [{
            "name": "east", "health": health, "reason": reason, "kind": "gateway", "labels": {},
            "drain": false, "inflight": 0, "functions": 0, "calls": 0, "errors": 0, "seconds": 0,
            "unread": false,
        }],
        "functions": 0, "unadopted": 0, "drift_total": 0, "drift": [], "unmanaged_drift": {},
        "ejected": [], "failing": [], "unserved": [], "releases": [],
    })
}
