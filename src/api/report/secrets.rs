//! The report on which backend has which version of a secret.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

/// One entry of `GET secrets?namespace=`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretReport {
    pub name: String,
    pub namespace: String,
    /// Whether it is under `secrets` in the routing file.
    pub from_file: bool,
    pub copies: Vec<SecretCopy>,
}

/// What one backend has of a secret, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SecretState {
    /// The backend took the last write.
    Current,
    /// The backend took the last write, which gave it a value of its own.
    Own,
    /// The backend has missed a write.
    Old,
    /// A write was cut short, so the backend may have the value from before it, or the new one.
    Unfinished,
    /// The backend has missed the secret's removal.
    Removing,
    /// The backend lists the secret, but no mark says which write it took.
    Present,
    /// The backend does not list the secret.
    Unlisted,
    /// The backend's secrets cannot be listed.
    Unreachable,
}

impl SecretState {
    /// Whether the backend has missed a write, or may have.
    pub fn is_behind(self) -> bool {
        matches!(self, Self::Old | Self::Unfinished | Self::Removing)
    }
}

/// One backend's entry in a [`SecretReport`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretCopy {
    pub backend: String,
    pub state: SecretState,
    pub written_at: Option<Timestamp>,
}
