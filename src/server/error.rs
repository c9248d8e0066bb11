//! Why a federator cannot start.

use std::io;
use std::net::SocketAddr;

use super::tls::TlsError;
use crate::inventory::KeyError;
use crate::source::ConfigError;

/// Why [`Server::start`](super::Server::start) has failed.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}
