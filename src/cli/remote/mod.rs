//! The commands that talk to a running federator, under `/system/federation/`.

mod client;
mod error;
mod explain;
mod login;
mod plan;
mod prune;
mod revisions;
mod screen;
mod stack;
mod status;
mod substitute;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::control::report::Finding;
use crate::openfaas::name;
pub use error::RemoteError;

/// The most that a federator takes in one request.
const MAX_FILE: u64 = 4 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each backend's health, the routing file in force, and drift
    ///
    /// Exits 3 if a backend is not healthy, there is drift, or the routing file was rejected.
    Status(Shared),
    /// Show where a function lives or would be deployed, why, and where its next call goes
    ///
    /// Exits 3 if a deploy would be refused.
    Explain(explain::Arguments),
    /// Show what a new routing file would create, shift, strand or prune
    ///
    /// Changes nothing. Exits 3 if the file would change something.
    Plan(plan::Arguments),
    /// List a function's revisions and their shares of the calls
    Revisions(revisions::Arguments),
    /// Remove copies that no route wants, and old revisions
    ///
    /// Lists them and asks first.
    Prune(prune::Arguments),
}

/// The flags that all of them take.
#[derive(clap::Args)]
pub struct Shared {
    /// The function's namespace, or the only one to report on
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,
    /// The federator. USER:PASSWORD@ before the host replaces faas-cli's saved login
    #[arg(short, long, value_name = "URL", help_heading = "Connection")]
    #[arg(env = "OPENFAAS_URL", hide_env_values = true, default_value = "http://127.0.0.1:8080")]
    gateway: String,
    /// A bearer token, in place of any other login
    #[arg(long, help_heading = "Connection", env = "FAAS_FEDERATED_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Trust the certificate authorities in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    tls_ca: Option<PathBuf>,
}

impl Shared {
    /// Applies `--namespace` to an answer that covers all of them.
    fn narrow(&self, findings: &mut Vec<Finding>) {
        if let Some(namespace) = &self.namespace {
            findings.retain(|finding| finding.namespace == *namespace);
        }
    }
}

enum Outcome {
    Well,
    Attention,
}

impl Outcome {
    fn attention_if(needed: bool) -> Self {
        if needed { Self::Attention } else { Self::Well }
    }
}

pub async fn run(command: Command) -> Result<ExitCode, RemoteError> {
    let outcome = match command {
        Command::Status(shared) => status::run(shared).await,
        Command::Explain(arguments) => explain::run(arguments).await,
        Command::Plan(arguments) => plan::run(arguments).await,
        Command::Revisions(arguments) => revisions::run(arguments).await,
        Command::Prune(arguments) => prune::run(arguments).await,
    };
    Ok(match outcome? {
        Outcome::Well => ExitCode::SUCCESS,
        // 1 is an error, and 2 is clap's for bad usage.
        Outcome::Attention => ExitCode::from(3),
    })
}

/// A name that is safe in a path.
fn function_name(text: &str) -> Result<String, &'static str> {
    name::is_routable(text)
        .then(|| text.to_owned())
        .ok_or("a function's name has only letters, digits, `-`, `_` and `.`")
}

fn read_file(path: &Path) -> Result<Vec<u8>, RemoteError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_FILE => Ok(bytes),
        Ok(_) => Err(RemoteError::file(path, format!("larger than {} MiB", MAX_FILE >> 20))),
        Err(error) => Err(RemoteError::file(path, error)),
    }
}
