//! The value of a function's secret, from a file or from standard input.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use data_encoding::BASE64;
use secrecy::{ExposeSecret, SecretSlice};

use super::BackendName;
use crate::openfaas;

/// One entry of `secrets`.
#[derive(Clone, Debug, PartialEq)]
pub struct FileSecret {
    pub value: SecretValue,
    /// The values of the backends that have a file of their own.
    pub own_values: BTreeMap<BackendName, SecretValue>,
    /// When the last of its files was saved, in milliseconds since 1970.
    pub saved_millis: u64,
}

/// The bytes of a function's secret, which are never empty. `Debug` hides them, and two values are
/// compared by their hashes.
#[derive(Clone)]
pub struct SecretValue {
    bytes: Arc<SecretSlice<u8>>,
    sha256: Arc<[u8]>,
}

impl FileSecret {
    pub fn value_for(&self, backend: &str) -> &SecretValue {
        self.own_values.get(backend).unwrap_or(&self.value)
    }
}

impl SecretValue {
    /// What Kubernetes allows.
    pub const MAX_BYTES: usize = 1 << 20;

    /// `bytes` is not empty, and no longer than [`Self::MAX_BYTES`].
    pub fn new(bytes: &[u8]) -> Self {
        Self { bytes: Arc::new(bytes.to_vec().into()), sha256: super::hash::sha256(bytes).into() }
    }

    /// The value's hash. A guess can be checked against it, so it must not leave the process.
    pub fn sha256(&self) -> &[u8] {
        &self.sha256
    }

    /// The body that writes this secret to a backend. Text goes in both fields, since the oldest
    /// providers know only `value`.
    pub fn to_request(&self, name: &str) -> openfaas::Secret {
        let bytes = self.bytes.expose_secret();
        openfaas::Secret {
            name: name.to_owned(),
            namespace: String::new(),
            value: str::from_utf8(bytes).unwrap_or_default().to_owned(),
            raw_value: BASE64.encode(bytes),
        }
    }
}

impl PartialEq for SecretValue {
    fn eq(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[hidden]")
    }
}
