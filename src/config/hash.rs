//! SHA-256, whole and short.

use aws_lc_rs::digest::{SHA256, digest};
use data_encoding::HEXLOWER;

pub fn sha256(bytes: &[u8]) -> Vec<u8> {
    digest(&SHA256, bytes).as_ref().to_vec()
}

/// The first `length` bytes of the SHA-256, in hex. Stored formats depend on it.
pub fn short_hash(bytes: &[u8], length: usize) -> String {
    HEXLOWER.encode(&sha256(bytes)[..length])
}
