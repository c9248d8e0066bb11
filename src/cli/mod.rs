//! The commands. This file parses the command line, and hands each command to its module.
//!
//! - `serve`, `demo`, `sandbox` and `lambda` run until a signal ends them.
//! - `remote` has the commands that talk to a running federator.
//! - `tools` has the small commands that need no network.
//! - `process` gives them a runtime and signals, `parse` reads the values of flags, `output`
//!   prints, `typing` hides a password while it is typed, and `error` says why a command failed.
//!
//! A doc comment on a type that derives from clap, or on one of its fields, is `--help` text.

mod demo;
mod error;
mod lambda;
mod output;
mod parse;
mod process;
mod remote;
mod sandbox;
mod serve;
mod tools;
mod typing;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use self::error::CliError;
use self::output::print;
use crate::source;
use crate::source::Secrets;

/// One OpenFaaS endpoint in front of many OpenFaaS installations
#[derive(Parser)]
#[command(version, max_term_width = 100)]
#[command(after_help = "New here? Start with `faas-federated demo`.")]
enum Cli {
    /// Run the federator
    Serve(Box<serve::ServeArgs>),
    /// Try it: a federator and two local sandboxes, east and west
    Demo(demo::DemoArgs),
    /// Run a small local OpenFaaS gateway, whose functions are local processes
    Sandbox(sandbox::SandboxArgs),
    /// Run an OpenFaaS provider for AWS Lambda, as a backend for a federator
    ///
    /// It finds its credentials, region and endpoint as every AWS SDK does.
    Lambda(lambda::LambdaArgs),
    /// Validate a routing file, and the files that it names, without any network
    ///
    /// Exits 1 on errors.
    Check {
        /// The routing file
        file: PathBuf,
        /// Open no password, key or certificate file, as in CI. Teams' files are still checked
        #[arg(long)]
        no_secrets: bool,
    },
    #[command(flatten)]
    Remote(Box<remote::RemoteCommand>),
    /// Print a new random key, for the key file or as a password
    Keygen,
    /// Read a password from standard input, and print its hash for password_hash
    HashPassword,
    /// Print the routing file's JSON Schema, for editors
    Schema {
        /// In its place, print the Kubernetes definition of FederationRoute
        #[arg(long)]
        crd: bool,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: Shell,
    },
}

/// Runs the command on the process's command line.
pub fn run() -> ExitCode {
    let done = |result: Result<(), CliError>| result.map(|()| ExitCode::SUCCESS);
    let result = match Cli::parse() {
        Cli::Serve(arguments) => done(serve::run(*arguments)),
        Cli::Demo(arguments) => done(demo::run(arguments)),
        Cli::Sandbox(arguments) => done(sandbox::run(arguments)),
        Cli::Lambda(arguments) => done(lambda::run(arguments)),
        Cli::Check { file, no_secrets } => {
            done(tools::check(&file, if no_secrets { Secrets::Skip } else { Secrets::Read }))
        }
        Cli::Remote(command) => process::block_on(async { Ok(remote::run(*command).await?) }),
        Cli::Keygen => done(source::new_key().map_err(Into::into).and_then(|key| print(&key))),
        Cli::HashPassword => done(tools::hash_password()),
        Cli::Schema { crd } => {
            done(print(&if crd { source::definition() } else { source::schema() }))
        }
        Cli::Completions { shell } => done(print(completions(shell).trim_end())),
    };
    result.unwrap_or_else(|error| {
        if !error.is_broken_pipe() {
            let _ = writeln!(io::stderr(), "error: {error}");
        }
        ExitCode::FAILURE
    })
}

fn completions(shell: Shell) -> String {
    const NAME: &str = env!("CARGO_PKG_NAME");
    // The generator's bash script completes no flags if the program's name has a dash.
    let stand_in = if shell == Shell::Bash { env!("CARGO_CRATE_NAME") } else { NAME };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), stand_in, &mut script);
    String::from_utf8_lossy(&script).replace(&format!(" {stand_in}\n"), &format!(" {NAME}\n"))
}
