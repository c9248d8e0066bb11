//! Why a sandbox cannot start.

use std::io;
use std::net::SocketAddr;

use crate::provider::BadNamespaceName;

/// Why a sandbox did not start or resume.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("a sandbox runs any command that it is sent, so it listens on loopback only, not {0}")]
    NotLoopback(SocketAddr),
    #[error("a sandbox needs a password that is not empty")]
    NoPassword,
    #[error(transparent)]
    Namespace(#[from] BadNamespaceName),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot set up the client for callbacks: {0}")]
    Client(reqwest::Error),
}
