//! The commands that talk to a running federator, under `/system/federation/`.
//!
//! Each command has a file of its name, with its arguments, its `run` and its tables. `rollback`
//! is in `release`. The other files are shared:
//!
//! | File | Holds |
//! |---|---|
//! | `args`, `consent` | Flags that several commands take, and the question before a change |
//! | `login`, `client` | Which federator to ask and as whom, and the requests themselves |
//! | `file`, `stack`, `substitute`, `pattern` | Reading local files, and stack files as faas-cli does |
//! | `text`, `progress` | Lines, tables and JSON that are safe to print |
//! | `error`, `exit` | How a command ends |

mod adopt;
mod args;
mod client;
mod consent;
mod error;
mod exit;
mod explain;
mod export;
mod file;
mod login;
mod pattern;
mod plan;
mod progress;
mod prune;
mod queue;
mod release;
mod restore;
mod revisions;
mod secret;
mod stack;
mod status;
mod substitute;
mod text;
mod wait;

use std::process::ExitCode;

use self::args::CommonArgs;
pub use self::error::RemoteError;
use self::exit::Exit;

// The commands that ask a federator. Clap prints the doc comments in this folder's argument types
// as help, so the types themselves have plain comments.
#[derive(clap::Subcommand)]
pub enum RemoteCommand {
    /// Show what needs attention: backends, failing functions, the routing file and drift
    ///
    /// Exits 3 if anything needs attention, such as a backend, drift or a rejected routing file.
    Status(CommonArgs),
    /// Show where a function lives or would be deployed, why, and where its next call goes
    ///
    /// Exits 3 if a deploy would be refused.
    Explain(explain::ExplainArgs),
    /// Show what a new routing file would create, shift, strand or prune
    ///
    /// Changes nothing. Exits 3 if the file would change something.
    Plan(plan::PlanArgs),
    /// List a function's revisions and their shares of the calls
    Revisions(revisions::RevisionsArgs),
    /// Make a revision current, whatever its tag, or give it a share of the calls
    Release(release::ReleaseArgs),
    /// Undo a function's last deploy or release
    ///
    /// If that is withdrawn already, it changes nothing, so it is safe to repeat.
    Rollback(release::RollbackArgs),
    /// Wait until a function's last deploy is ready and takes all calls
    ///
    /// Exits 3 if the deploy was withdrawn, is stuck, or will not take all calls by itself. It also
    /// exits 3 if the time runs out, or if a backend hides whether an update in place has started.
    Wait(wait::WaitArgs),
    /// Remove copies that no route wants, and old revisions
    ///
    /// Lists them and asks first.
    Prune(prune::PruneArgs),
    /// Take over functions that were deployed straight to the backends
    ///
    /// Shows what each backend runs and would get, and asks first.
    Adopt(adopt::AdoptArgs),
    /// Write a backup of every function, with its revisions and releases
    ///
    /// The backup holds environments, but no secret's value. Exits 3 if a backend is silent, a
    /// function is locked, or FILE has a function that has gone without a removal. If FILE exists,
    /// such a backup goes to FILE.partial.
    Export(export::ExportArgs),
    /// Deploy what a backup has and the federation lacks
    ///
    /// Lists it and asks first. Never overwrites a later deploy, and is safe to run again. Exits 1
    /// if something could not be restored, and --dry-run exits 3 if something would not be.
    Restore(restore::RestoreArgs),
    /// List and set secrets, backend by backend
    #[command(subcommand)]
    Secret(secret::SecretCommand),
    /// List the asynchronous calls that wait or have failed, and retry one
    #[command(subcommand)]
    Queue(queue::QueueCommand),
}

pub async fn run(command: RemoteCommand) -> Result<ExitCode, RemoteError> {
    let exit = match command {
        RemoteCommand::Status(common) => status::run(common).await,
        RemoteCommand::Explain(arguments) => explain::run(arguments).await,
        RemoteCommand::Plan(arguments) => plan::run(arguments).await,
        RemoteCommand::Revisions(arguments) => revisions::run(arguments).await,
        RemoteCommand::Prune(arguments) => prune::run(arguments).await,
        RemoteCommand::Release(arguments) => release::release(arguments).await,
        RemoteCommand::Rollback(arguments) => release::rollback(arguments).await,
        RemoteCommand::Wait(arguments) => wait::run(arguments).await,
        RemoteCommand::Adopt(arguments) => adopt::run(arguments).await,
        RemoteCommand::Export(arguments) => export::run(arguments).await,
        RemoteCommand::Restore(arguments) => restore::run(arguments).await,
        RemoteCommand::Queue(command) => queue::run(command).await,
        RemoteCommand::Secret(command) => secret::run(command).await,
    };
    exit.map(Exit::code)
}
