//! Keeps the function's secrets where OpenFaaS puts them: one file each.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use crate::envelope::Binary;

/// Only `/tmp` is writable on Lambda, so the shim's layer makes this a link into `/tmp`.
const USUAL_FOLDER: &str = "/var/openfaas/secrets";

/// Writes each secret whose file differs. The files are read each time, since a function may clear
/// `/tmp`. None is ever deleted, since a version's list of secrets never changes.
pub fn write(secrets: &BTreeMap<String, Binary>) -> io::Result<()> {
    for (name, Binary(value)) in secrets {
        if name.contains('/') {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a name has a slash"));
        }
        let folder = folder();
        let file = folder.join(name);
        if !fs::read(&file).is_ok_and(|written| written == *value) {
            fs::create_dir_all(folder)?;
            fs::write(file, value)?;
        }
    }
    Ok(())
}

/// The folder that the function reads, or the target of its link, which may not exist yet.
fn folder() -> PathBuf {
    let named = env::var_os("secret_mount_path").map_or(USUAL_FOLDER.into(), PathBuf::from);
    // A trailing slash would hide the link.
    let named: PathBuf = named.components().collect();
    fs::read_link(&named).unwrap_or(named)
}
