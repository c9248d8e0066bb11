//! Reads a local file, within a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::RemoteError;

/// The most that a federator takes in one request.
const MAX_FILE: u64 = 4 << 20;

pub fn read_file(path: &Path) -> Result<Vec<u8>, RemoteError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_FILE => Ok(bytes),
        Ok(_) => Err(RemoteError::file(path, format!("larger than {} MiB", MAX_FILE >> 20))),
        Err(error) => Err(RemoteError::file(path, error)),
    }
}
