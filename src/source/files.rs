//! The passwords, keys and other files that a routing file names.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::encoding;
use super::error::{ConfigError, Diagnostic};
use super::sources::{MAX_BYTES, Sources};
use super::yaml::Text;
use crate::config::{Secret, SecretValue};
use crate::openfaas::name::quoted;

const MAX_SECRET_BYTES: usize = 16 << 10;
/// A name this long may be a key or a token, pasted in place of its file's name.
const SUSPECT_NAME_LENGTH: usize = 32;
const CLOCK_SKEW: Duration = Duration::from_secs(5);

/// Where the files that a routing file names come from.
pub enum NamedFiles<'a> {
    /// Every file is read, and a relative path starts at `directory`.
    Beside { directory: &'a Path, sources: &'a mut Sources, missing_key: MissingKey<'a> },
    /// Every secret is a placeholder, and only teams' files are opened.
    WithoutSecrets { directory: &'a Path },
    /// Nothing is opened, and every secret is a placeholder.
    Offline,
}

/// What a load does if the default key file does not exist. A named one must always exist.
#[derive(Clone, Copy)]
pub enum MissingKey<'a> {
    /// For the start of `serve`.
    Create,
    /// For a reload: the file is written again with the keys in force. A tool that publishes the
    /// routing file by replacing its directory would otherwise lose the key.
    Restore(&'a [Secret]),
    /// For a reload that takes `key_file` out. Its keys must not be copied to another place.
    Refuse,
    /// For `check`, which creates nothing.
    Warn,
}

impl NamedFiles<'_> {
    /// The text of the file that `key` names. `None` when offline.
    pub fn text(&mut self, key: &str, name: &Text) -> Result<Option<String>, Diagnostic> {
        let text = self.bytes(key, name)?.map(encoding::decode).transpose();
        text.map_err(|diagnostic| unusable(key, name, &diagnostic.cause))
    }

    /// A function's secret, and when it was saved, in milliseconds since 1970.
    pub fn secret_value(
        &mut self,
        key: &str,
        name: &Text,
    ) -> Result<(SecretValue, u64), Diagnostic> {
        let value = super::read_secret_value(self.bytes(key, name)?.unwrap_or(b"-"));
        let value = value.map_err(|cause| unusable(key, name, cause))?;
        let saved = match self {
            Self::Beside { directory, sources, .. } => {
                sources.saved(&directory.join(name.as_str()))
            }
            Self::WithoutSecrets { .. } | Self::Offline => None,
        };
        // A date in the future would make it the newest file at every start.
        let saved = saved.filter(|saved| *saved < SystemTime::now() + CLOCK_SKEW);
        let age = saved.and_then(|saved| saved.duration_since(UNIX_EPOCH).ok());
        Ok((value, age.map_or(0, |age| age.as_millis() as u64)))
    }

    pub fn path(&self, key: &str, name: &Text) -> Result<PathBuf, Diagnostic> {
        match self {
            _ if name.trim().is_empty() => Err(name.diagnostic(format!("`{key}` names no file"))),
            Self::Beside { directory, .. } | Self::WithoutSecrets { directory } => {
                Ok(directory.join(name.as_str()))
            }
            Self::Offline => Ok(name.as_str().into()),
        }
    }

    fn bytes(&mut self, key: &str, name: &Text) -> Result<Option<&[u8]>, Diagnostic> {
        let path = self.path(key, name)?;
        let Self::Beside { sources, .. } = self else { return Ok(None) };
        let bytes = sources.read(&path).map_err(|error| {
            name.diagnostic(if could_be_a_secret(name) {
                format!("cannot read `{key}`, which takes a file's name, not its content: {error}")
            } else {
                format!("cannot read `{key}` {}: {error}", path.display())
            })
        })?;
        Ok(Some(bytes))
    }

    /// A password or a token: one line, without the blanks around it.
    pub fn secret(&mut self, key: &str, name: &Text) -> Result<Secret, Diagnostic> {
        let Some(text) = self.text(key, name)? else { return Ok(placeholder()) };
        one_secret(&text).map_err(|cause| unusable(key, name, cause))
    }
}

/// A password from outside the routing file, read as a `password_file` is.
pub fn read_password(name: &str, source: io::Result<impl Read>) -> Result<Secret, ConfigError> {
    let no_password =
        |cause: &dyn Display| Diagnostic::new(format!("no password: {cause}")).within(name);
    let source = source.map_err(|error| no_password(&error))?;
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64).read_to_end(&mut bytes).map_err(|error| no_password(&error))?;
    let text = encoding::decode(&bytes).map_err(|diagnostic| diagnostic.within(name))?;
    one_secret(&text).map_err(|cause| no_password(&cause))
}

fn one_secret(text: &str) -> Result<Secret, &'static str> {
    match text.trim() {
        "" => Err("it is empty"),
        text if text.len() > MAX_SECRET_BYTES => Err("it is longer than 16 KiB"),
        text if text.contains('\n') => Err("it has more than one line"),
        text => Ok(Secret::new(text)),
    }
}

pub fn unusable(key: &str, name: &Text, cause: &str) -> Diagnostic {
    name.diagnostic(format!("cannot use `{key}` {}: {cause}", quoted(name)))
}

/// Stands for a secret whose file is not opened.
pub fn placeholder() -> Secret {
    Secret::new("-")
}

/// Whether this looks like a key, token or PEM block that was pasted in place of a file's name.
fn could_be_a_secret(name: &str) -> bool {
    let is_random = name.contains(char::is_uppercase) || !name.contains(['/', '.']);
    let is_like_a_token =
        name.len() >= SUSPECT_NAME_LENGTH && is_random && !name.starts_with(['/', '.']);
    name.contains(['\n', '$', '=']) || is_like_a_token
}
