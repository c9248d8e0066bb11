//! Why a command failed, in one line.

use std::fmt::Display;
use std::io;
use std::path::Path;

use super::text::clean;
use crate::model::BackupError;
use crate::source::ConfigError;

/// Why a command failed. Text from a server or a file must pass through [`clean`] on its way in.
#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    // The URL is left out, since it may hold a password.
    #[error("--gateway or OPENFAAS_URL is not a usable URL: {0}")]
    BadUrl(String),
    #[error("the token has characters that no header can hold")]
    BadToken,
    #[error("{path}: {cause}")]
    File { path: String, cause: String },
    #[error(transparent)]
    Password(#[from] ConfigError),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("cannot reach {gateway}: {cause}")]
    Unreachable { gateway: String, cause: String },
    #[error(
        "no complete answer from {gateway}: {cause}. If you asked for a change, check whether it \
         was made before you ask again"
    )]
    NoAnswer { gateway: String, cause: String },
    #[error("{0} needs a login: run `faas-cli login --gateway {0}`, or pass --token")]
    NoLogin(String),
    #[error("{gateway} refused {login}")]
    WrongLogin { gateway: String, login: String },
    #[error("{gateway} does not answer as a federator: {cause}")]
    NotAFederator { gateway: String, cause: String },
    /// The federator's own words.
    #[error("{text}")]
    ErrorResponse { status: http::StatusCode, text: String },
    #[error("there is no terminal to ask on: pass --yes to {0} these, or --dry-run to list them")]
    NoTerminal(&'static str),
    #[error("not confirmed, so nothing was {0}")]
    Declined(&'static str),
    #[error("nothing was deployed, because of {0}")]
    Unadoptable(String),
    #[error("cannot adopt {0}: {1}")]
    Adopting(String, Box<Self>),
    #[error("standard input holds no usable value: {0}")]
    Value(String),
    #[error(
        "{failed} of {asked} could not be removed; mend the causes, and run the same command again"
    )]
    PartlyPruned { failed: usize, asked: usize },
    #[error("nothing was written, because of the federator's answer: {0}")]
    Export(BackupError),
    #[error("the restore was interrupted, and is safe to run again: {0}")]
    Interrupted(Box<Self>),
    #[error("{0} could not be restored in full; mend the causes, and run the restore again")]
    PartlyRestored(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl RemoteError {
    /// Whether asking again may go better.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::NoAnswer { .. } => true,
            Self::ErrorResponse { status, .. } => {
                status.is_server_error() || status.as_u16() == 429
            }
            _ => false,
        }
    }

    pub(super) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: clean(&path.to_string_lossy()), cause: clean(&cause.to_string()) }
    }
}
