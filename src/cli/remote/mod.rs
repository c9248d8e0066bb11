//! The commands that talk to a running federator, under `/system/federation/`.

mod args;
mod client;
mod error;
mod exit;
mod explain;
mod file;
mod login;
mod plan;
mod prune;
mod revisions;
mod screen;
mod stack;
mod status;
mod substitute;

use std::process::ExitCode;

use self::args::Shared;
pub use self::error::RemoteError;
use self::exit::Outcome;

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

pub async fn run(command: Command) -> Result<ExitCode, RemoteError> {
    let outcome = match command {
        Command::Status(shared) => status::run(shared).await,
        Command::Explain(arguments) => explain::run(arguments).await,
        Command::Plan(arguments) => plan::run(arguments).await,
        Command::Revisions(arguments) => revisions::run(arguments).await,
        Command::Prune(arguments) => prune::run(arguments).await,
    };
    outcome.map(Outcome::code)
}
