//! The key file. Every federator has one, and `serve` creates the default one at its first start.

use std::io::{self, Write};
use std::path::Path;

use data_encoding::HEXLOWER;
use tempfile::NamedTempFile;

use super::error::Diagnostic;
use super::files::{MissingKey, NamedFiles, placeholder, unusable};
use super::yaml::Text;
use crate::config::Secret;

/// The file beside the routing file that is read when `key_file` is left out.
const DEFAULT_NAME: &str = "federation-key";
const MIN_KEY_CHARACTERS: usize = 32;

/// The lines of the key file.
pub struct Keys {
    pub lines: Vec<Secret>,
    /// What the operator must know about a default file that did not exist.
    pub notice: Option<String>,
}

/// The reason that [`new_key`] can fail.
#[derive(Debug, thiserror::Error)]
#[error("the system gives no random numbers")]
pub struct NoRandomness;

/// 256 random bits, in hexadecimal.
pub fn new_key() -> Result<String, NoRandomness> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| NoRandomness)?;
    Ok(HEXLOWER.encode(&bytes))
}

/// Reads the file that `key_file` names, or else the default file.
pub fn read(named: Option<&Text>, files: &mut NamedFiles) -> Result<Keys, Diagnostic> {
    let Some(name) = named else { return read_default(files) };
    let lines = match files.text("key_file", name)? {
        Some(text) => parse(&text).map_err(|cause| unusable("key_file", name, &cause))?,
        None => vec![placeholder()],
    };
    Ok(Keys { lines, notice: None })
}

fn read_default(files: &mut NamedFiles) -> Result<Keys, Diagnostic> {
    let NamedFiles::Beside { directory, sources, missing_key } = files else {
        return Ok(Keys { lines: vec![placeholder()], notice: None });
    };
    let path = directory.join(DEFAULT_NAME);
    let shown_path = path.display();
    let is_missing = path.try_exists().is_ok_and(|exists| !exists);
    let mut notice = None;
    match missing_key {
        MissingKey::Warn if is_missing => {
            let notice = format!(
                "there is no key file {shown_path} yet. `serve` creates one if it may write there"
            );
            return Ok(Keys { lines: vec![placeholder()], notice: Some(notice) });
        }
        MissingKey::Create if is_missing => {
            let key = new_key().map_err(|error| cannot_create(&path, &error))?;
            create(&path, &[Secret::new(&key)]).map_err(|error| cannot_create(&path, &error))?;
            notice = Some(format!(
                "created the key file {shown_path}. Every federator of this federation needs this \
                 same file. Back it up, since only this key opens the functions that it deploys"
            ));
        }
        MissingKey::Restore(keys) if is_missing => {
            create(&path, keys).map_err(|error| cannot_restore(&path, &error))?;
            // No file has changed in the end, so this load may never be reported.
            tracing::warn!(
                "the key file {shown_path} was missing, and was written again with the keys in force"
            );
        }
        _ => {}
    }
    let cannot_use =
        |cause: String| Diagnostic::new(format!("cannot use the key file {shown_path}: {cause}"));
    let bytes = sources.read(&path).map_err(|error| cannot_use(error.to_string()))?;
    let text = super::encoding::decode(bytes).map_err(|error| cannot_use(error.cause))?;
    Ok(Keys { lines: parse(&text).map_err(cannot_use)?, notice })
}

/// Writes a key file that only its owner may read. The file appears whole or not at all, and if
/// two federators start at once in one directory, both read the file that appeared first.
fn create(path: &Path, keys: &[Secret]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().unwrap_or(&path);
    let mut draft = NamedTempFile::new_in(directory).map_err(|error| error.kind())?;
    for key in keys {
        writeln!(draft, "{}", key.expose())?;
    }
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(&path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => std::fs::File::open(directory)?.sync_all(),
    }
}

fn cannot_restore(path: &Path, error: &io::Error) -> Diagnostic {
    let path = path.display();
    Diagnostic::new(format!(
        "the key file {path} is missing, and it cannot be written again: {error}. Put it back"
    ))
}

fn cannot_create(path: &Path, error: &dyn std::error::Error) -> Diagnostic {
    let path = path.display();
    Diagnostic::new(format!(
        "there is no key file {path}, and it cannot be created: {error}. Copy it from another \
         federator, or make the first one with `faas-federated keygen > {DEFAULT_NAME}`"
    ))
}

/// One key a line. Blank lines and comments are skipped.
fn parse(text: &str) -> Result<Vec<Secret>, String> {
    let mut keys = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.chars().count() < MIN_KEY_CHARACTERS {
            return Err(format!(
                "the key on its line {number} has fewer than {MIN_KEY_CHARACTERS} characters"
            ));
        }
        keys.push(Secret::new(line));
    }
    if keys.is_empty() {
        return Err("it holds no key; `faas-federated keygen` prints one".to_owned());
    }
    Ok(keys)
}
