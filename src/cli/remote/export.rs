//! `export`: writes a backup, and says what the backup lacks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use http::Method;
use tempfile::NamedTempFile;

use super::RemoteError;
use super::args::CommonArgs;
use super::client::{FederatorClient, WRITE_TIMEOUT};
use super::exit::Exit;
use super::file::{MAX_BACKUP, read_file_within};
use super::text::{self, Emphasis, TextOutput};
use crate::model::{Backup, Omission};
use crate::openfaas::name::{counted, listed};
use crate::source;

/// A warning names no more functions than this.
const MAX_NAMED: usize = 10;

#[derive(clap::Args)]
pub struct ExportArgs {
    /// Write to this file, which only its owner can read [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Keep this many earlier backups, as FILE.1, FILE.2 and so on
    #[arg(long, value_name = "N", default_value_t = 0, requires = "output")]
    #[arg(value_parser = clap::value_parser!(u16).range(..=1_000))]
    keep: u16,
    #[command(flatten)]
    common: CommonArgs,
}

pub(super) async fn run(arguments: ExportArgs) -> Result<Exit, RemoteError> {
    let ExportArgs { output, keep, common } = arguments;
    let client = FederatorClient::new(&common)?;
    let request = client.request(Method::GET, "export").query(&[("namespace", &common.namespace)]);
    let spinner = text::spinner("Exporting".to_owned());
    let response = client.send_unread(request.timeout(WRITE_TIMEOUT)).await?;
    let bytes = client.read_answer(response, MAX_BACKUP).await?;
    // What could not be restored must not take the place of an earlier backup.
    let document = String::from_utf8_lossy(&bytes);
    let backup = Backup::read(&document).map_err(RemoteError::Export)?;
    drop(spinner);

    let mut summary = TextOutput::new();
    warn_of_gaps(&mut summary, &backup);
    let earlier = output.as_deref().filter(|path| path.is_file());
    let is_suspect = !backup.is_complete()
        || earlier.is_some_and(|path| warn_of_vanished(&mut summary, &backup, path));
    match output {
        Some(path) => {
            // An export during a disaster must not push out the backup that is about to be needed.
            let (path, keep) = if is_suspect && path.is_file() {
                (path.with_added_extension("partial"), 0)
            } else {
                (path, keep)
            };
            save(&path, &bytes, keep).map_err(|error| RemoteError::file(&path, error))?;
            let count = counted(backup.functions.len(), "function", "functions");
            summary.line(Emphasis::Plain, format!("Wrote {count} to {}.", path.display()));
        }
        None => text::print_json_text(&document)?,
    }
    summary.print_aside()?;
    Ok(Exit::attention_if(is_suspect))
}

/// Warns of the functions in the file at `path` that have gone without a removal, as when a cluster
/// was rebuilt empty. Returns whether there are any.
fn warn_of_vanished(output: &mut TextOutput, backup: &Backup, path: &Path) -> bool {
    let Ok(earlier) = read_backup(path) else { return false };
    let vanished = backup.vanished_since(&earlier);
    if vanished.is_empty() {
        return false;
    }
    let (path, vanished) = (path.display(), first_few(&vanished));
    let warning = format!(
        "warning: {path} is left as it is, since it has functions that have gone without a \
         removal: {vanished}. Restore those, or move that file away"
    );
    output.line(Emphasis::Warning, warning);
    true
}

pub(super) fn read_backup(path: &Path) -> Result<Backup, RemoteError> {
    let text = source::decode(&read_file_within(path, MAX_BACKUP)?)
        .ok_or_else(|| RemoteError::file(path, "this is no backup: it is not text"))?;
    Backup::read(&text).map_err(|error| RemoteError::file(path, error))
}

/// Says what a backup lacks. `restore` repeats it.
pub(super) fn warn_of_gaps(output: &mut TextOutput, backup: &Backup) {
    for backend in &backup.silent {
        let warning = format!(
            "warning: {backend} did not answer the export, so the backup may lack what only it \
             holds. Export again once it answers"
        );
        output.line(Emphasis::Warning, warning);
    }
    let mut by_cause: BTreeMap<Omission, Vec<String>> = BTreeMap::new();
    for left_out in &backup.left_out {
        let tag = left_out.revision.as_ref().map(|tag| format!("-{tag}")).unwrap_or_default();
        let name = format!("{}{tag}.{}", left_out.name, left_out.namespace);
        by_cause.entry(left_out.cause).or_default().push(name);
    }
    for (cause, names) in by_cause {
        let warning = format!("warning: the backup lacks {}: {cause}", first_few(&names));
        output.line(Emphasis::Warning, warning);
    }
}

fn first_few(names: &[String]) -> String {
    let named = listed(names.iter().take(MAX_NAMED));
    match names.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// Replaces a file only once the new one is on the disk, and keeps `keep` earlier ones. A device or
/// a pipe is written to as it is.
fn save(path: &Path, bytes: &[u8], keep: u16) -> io::Result<()> {
    if path.exists() && !path.is_file() {
        return File::options().write(true).open(path)?.write_all(bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    // The error's own text would give the draft's name.
    let draft = NamedTempFile::new_in(path.parent().unwrap_or(&path));
    let mut draft = draft.map_err(|error| io::Error::from(error.kind()))?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;

    let earlier = |age: u16| match age {
        0 => path.clone(),
        _ => path.with_added_extension(age.to_string()),
    };
    for age in (0..keep).rev().filter(|age| earlier(*age).exists()) {
        fs::rename(earlier(age), earlier(age + 1))?;
    }
    draft.persist(path)?;
    Ok(())
}
