//! Reads files, and remembers what each held.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub const MAX_BYTES: usize = 4 << 20;

/// Why a file could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("there is no such file")]
    Missing,
    #[error("it is not a regular file")]
    Irregular,
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("{0}")]
    Other(String),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            _ => Self::Other(error.to_string()),
        }
    }
}

/// Everything that one load read. While it is unchanged, another load would end the same way.
#[derive(Default, PartialEq)]
pub struct Sources {
    files: BTreeMap<PathBuf, SourceFile>,
    /// Content that is read in place of these files. It comes from the ConfigMap.
    pub(super) overlay: BTreeMap<PathBuf, Vec<u8>>,
    /// The version of the sources that are no files. See
    /// [`Loader::version`](super::Loader::version).
    pub(super) version: u64,
    /// Set by a load that was refused for a cause which can pass while no file changes.
    pub(super) is_provisional: bool,
}

#[derive(PartialEq)]
struct SourceFile {
    mode: ReadMode,
    content: Result<Vec<u8>, ReadError>,
    /// When the file was saved. It is recorded only if the load asked for it.
    saved: Option<SystemTime>,
}

#[derive(Clone, Copy, PartialEq)]
enum ReadMode {
    Regular,
    Any,
}

impl Sources {
    /// Takes only a regular file, of at most [`MAX_BYTES`].
    pub fn read(&mut self, path: &Path) -> Result<&[u8], ReadError> {
        self.read_once(path, ReadMode::Regular)
    }

    /// For a path from the command line, which may be a pipe. Errors are in the system's words.
    pub fn read_any(&mut self, path: &Path) -> Result<&[u8], ReadError> {
        self.read_once(path, ReadMode::Any)
    }

    /// Reads each path once, so that all who name it see the same content.
    fn read_once(&mut self, path: &Path, mode: ReadMode) -> Result<&[u8], ReadError> {
        if let Some(content) = self.overlay.get(path) {
            return Ok(content);
        }
        let entry = self.files.entry(path.to_owned());
        let file =
            entry.or_insert_with(|| SourceFile { mode, content: mode.read(path), saved: None });
        file.content.as_deref().map_err(Clone::clone)
    }

    /// When a file that has been read was saved. Touching it then counts as a change.
    pub fn saved(&mut self, path: &Path) -> Option<SystemTime> {
        let file = self.files.get_mut(path)?;
        file.saved = saved(path);
        file.saved
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Whether the system failed a read, as it does while the process has no free descriptor.
    /// No file event says when such a read would work again.
    pub fn has_failed_read(&self) -> bool {
        self.files.values().any(|file| matches!(file.content, Err(ReadError::Other(_))))
    }

    pub fn are_unchanged(&self) -> bool {
        self.files.iter().all(|(path, file)| file.is_unchanged(path))
    }
}

impl SourceFile {
    fn is_unchanged(&self, path: &Path) -> bool {
        // A pipe can be read only once.
        let is_pipe = self.mode == ReadMode::Any
            && fs::metadata(path).is_ok_and(|metadata| !metadata.is_file());
        if !is_pipe && self.mode.read(path) != self.content {
            return false;
        }
        self.saved.is_none() || self.saved == saved(path)
    }
}

impl ReadMode {
    fn read(self, path: &Path) -> Result<Vec<u8>, ReadError> {
        match self {
            Self::Regular => read_regular(path),
            Self::Any => fs::read(path).map_err(|error| ReadError::Other(error.to_string())),
        }
    }
}

fn saved(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

fn read_regular(path: &Path) -> Result<Vec<u8>, ReadError> {
    // Asked before opening, which would block on a FIFO.
    if !fs::metadata(path)?.is_file() {
        return Err(ReadError::Irregular);
    }
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES { Err(ReadError::TooLarge) } else { Ok(bytes) }
}
