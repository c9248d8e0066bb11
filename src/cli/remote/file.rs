//! Reads a local file, within a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::RemoteError;

/// The most that a federator takes in one request.
pub const MAX_FILE: usize = 4 << 20;
pub const MAX_BACKUP: usize = 512 << 20;

pub fn read_file(path: &Path) -> Result<Vec<u8>, RemoteError> {
    read_file_within(path, MAX_FILE)
}

pub fn read_file_within(path: &Path, limit: usize) -> Result<Vec<u8>, RemoteError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(length) if length <= limit => Ok(bytes),
        Ok(_) => Err(RemoteError::file(path, format!("larger than {} MiB", limit >> 20))),
        Err(error) => Err(RemoteError::file(path, error)),
    }
}
