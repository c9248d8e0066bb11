//! The steps from a routing file's bytes to a [`Config`].

use std::path::Path;

use super::error::Diagnostic;
use super::files::{MissingKey, NamedFiles};
use super::route_object::{Listing, RouteObject};
use super::sources::{MAX_BYTES, ReadError, Sources};
use super::{ConfigError, encoding, format, validate};
use crate::config::{Config, TeamSource};

/// What errors and warnings call a file that has no path.
pub const UPLOAD: &str = "the uploaded file";

/// Whether a load opens the files of passwords, keys and secrets, or uses placeholders.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Read,
    Skip,
}

/// Loads a routing file once, with its teams' files but not their Kubernetes objects.
pub fn load(path: &Path, secrets: Secrets) -> Result<Config, ConfigError> {
    let mut sources = Sources::default();
    let main = load_main(path, &mut sources, secrets, MissingKey::Warn)?;
    Ok(with_teams(main, None, &mut sources, |_| Listing::default()))
}

/// Validates as [`load`] does, but opens nothing: every named file is a placeholder.
pub fn load_offline(bytes: &[u8]) -> Result<Config, ConfigError> {
    if bytes.len() > MAX_BYTES {
        return Err(unreadable(&ReadError::TooLarge).within(UPLOAD));
    }
    build(UPLOAD, bytes, NamedFiles::Offline)
}

/// Leaves in `sources` every file that decided the outcome, good or bad.
///
/// Relative paths start at `path`'s directory as given: in a mounted ConfigMap, the directory
/// that the symlinks lead to is deleted by the next update.
pub(super) fn load_main(
    path: &Path,
    sources: &mut Sources,
    secrets: Secrets,
    missing_key: MissingKey<'_>,
) -> Result<Config, ConfigError> {
    let name = path.display().to_string();
    let bytes = sources.read(path).map_err(|error| unreadable(&error).within(&name))?.to_vec();
    let directory = path.parent().unwrap_or(Path::new(""));
    let files = match secrets {
        Secrets::Read => NamedFiles::Beside { directory, sources, missing_key },
        Secrets::Skip => NamedFiles::WithoutSecrets { directory },
    };
    build(&name, &bytes, files)
}

/// Adds each team's routes to a main file. Nothing that a team does can fail this step. `before` is
/// the `Config` that has been in force.
pub(super) fn with_teams(
    mut main: Config,
    before: Option<&Config>,
    sources: &mut Sources,
    objects: impl Fn(&str) -> Listing<RouteObject>,
) -> Config {
    for named in std::mem::take(&mut main.teams) {
        let mut team = named.after(before);
        match &named.source {
            TeamSource::File(path) => {
                team.take_file(&main, &path.display().to_string(), sources.read(path))
            }
            TeamSource::Kubernetes(namespace) => team.take_objects(&main, objects(namespace)),
        }
        main.teams.push(team);
    }
    main
}

fn file_hash(bytes: &[u8]) -> String {
    crate::config::short_hash(bytes, 6)
}

fn build(name: &str, bytes: &[u8], files: NamedFiles) -> Result<Config, ConfigError> {
    validated(name, bytes, files).map_err(|diagnostic| diagnostic.within(name))
}

/// `name` is what warnings call the file.
pub(super) fn validated(name: &str, bytes: &[u8], files: NamedFiles) -> Result<Config, Diagnostic> {
    let text = encoding::decode(bytes)?;
    let file = format::parse(&text)?;
    validate::config(file, name, file_hash(bytes), files)
}

fn unreadable(error: &ReadError) -> Diagnostic {
    Diagnostic::new(format!("cannot read the routing file: {error}"))
}
