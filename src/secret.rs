//! Passwords, tokens and keys in memory.

use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

/// Text that `Debug` hides, and that is compared in constant time.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose().as_bytes().ct_eq(other.expose().as_bytes()).into()
    }
}
