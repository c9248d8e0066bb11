//! Why a command failed.

use std::io;

use super::remote::RemoteError;
use crate::auth::HashError;
use crate::sandbox::SandboxError;
use crate::server::ServerError;
use crate::source::ConfigError;
use crate::telemetry::TraceError;

/// What any command can fail with. `cli::run` prints it after `error:`, and exits with 1.
#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error("give a routing file with --config, or try `faas-federated demo`")]
    NoConfig,
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[cfg(feature = "lambda")]
    #[error(transparent)]
    Lambda(#[from] crate::lambda::StartError),
    #[cfg(not(feature = "lambda"))]
    #[error(
        "this build has no Lambda provider: install it with `--features lambda`, or use the image"
    )]
    NoLambda,
    #[error(transparent)]
    Remote(#[from] RemoteError),
    #[error(transparent)]
    Traces(#[from] TraceError),
    #[error(transparent)]
    Hash(#[from] HashError),
    /// `check` found that a team's routes are refused.
    #[error("{0}")]
    Team(String),
    #[error(transparent)]
    Random(#[from] crate::source::NoRandomness),
    #[error("the demo's function cannot be deployed: {0}")]
    Demo(String),
    /// The first field says what was tried, such as "start a runtime".
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
}

impl CliError {
    /// Whether the output's reader, such as `head`, has stopped reading. That needs no message.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(
            self,
            Self::Output(error) | Self::Remote(RemoteError::Output(error))
                if error.kind() == io::ErrorKind::BrokenPipe
        )
    }
}
