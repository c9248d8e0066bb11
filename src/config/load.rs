//! The steps from a routing file's bytes to a [`Config`].

use std::path::Path;

use data_encoding::HEXLOWER;

use super::error::Diagnostic;
use super::files::{self, NamedFiles};
use super::sources::{MAX_BYTES, ReadError, Sources};
use super::{Config, ConfigError, encoding, format, validate};

/// What errors and warnings call a file that has no path.
pub const UPLOAD: &str = "the uploaded file";

/// Relative paths start at `path`'s directory as given: in a mounted ConfigMap, the directory
/// that the symlinks lead to is deleted by the next update.
pub fn load(path: &Path) -> Result<Config, ConfigError> {
    load_through(path, &mut Sources::default())
}

/// Validates as [`load`] does, but opens nothing: every named file is a placeholder.
pub fn load_offline(bytes: &[u8]) -> Result<Config, ConfigError> {
    if bytes.len() > MAX_BYTES {
        return Err(unreadable(&ReadError::TooLarge).within(UPLOAD));
    }
    build(UPLOAD, bytes, NamedFiles::Offline)
}

/// Leaves in `sources` every file that decided the outcome, good or bad.
pub(super) fn load_through(path: &Path, sources: &mut Sources) -> Result<Config, ConfigError> {
    let name = path.display().to_string();
    let bytes = sources.read(path).map_err(|error| unreadable(&error).within(&name))?.to_vec();
    let directory = path.parent().unwrap_or(Path::new(""));
    build(&name, &bytes, NamedFiles::Beside { directory, sources })
}

pub(super) fn short_hash(bytes: &[u8]) -> String {
    HEXLOWER.encode(&files::sha256(bytes)).chars().take(12).collect()
}

fn build(name: &str, bytes: &[u8], files: NamedFiles) -> Result<Config, ConfigError> {
    encoding::decode(bytes)
        .and_then(|text| format::parse(&text))
        .and_then(|file| validate::config(file, name, short_hash(bytes), files))
        .map_err(|diagnostic| diagnostic.within(name))
}

fn unreadable(error: &ReadError) -> Diagnostic {
    Diagnostic::new(format!("cannot read the routing file: {error}"))
}
