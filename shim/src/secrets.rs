//! Keeps the function's secrets where OpenFaaS puts them: one file each.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use crate::envelope::Binary;

/// Only `/tmp` is writable on Lambda, so the shim's layer makes this a link into `/tmp`.
const USUAL_FOLDER: &str = "/var/openfaas/secrets";

#[derive(Default)]
pub struct SecretFiles {
    /// What the files hold now.
    written: BTreeMap<String, Binary>,
}

impl SecretFiles {
    /// Writes the secrets that have changed, and deletes those that have gone.
    pub fn replace(&mut self, secrets: BTreeMap<String, Binary>) -> io::Result<()> {
        if secrets == self.written {
            return Ok(());
        }
        let folder = folder();
        fs::create_dir_all(&folder)?;
        let gone: Vec<String> =
            self.written.keys().filter(|name| !secrets.contains_key(*name)).cloned().collect();
        for name in gone {
            self.written.remove(&name);
            fs::remove_file(folder.join(name))?;
        }
        for (name, value) in secrets {
            if name.contains('/') {
                return Err(io::Error::new(io::ErrorKind::InvalidInput, "a name has a slash"));
            }
            if self.written.get(&name) != Some(&value) {
                fs::write(folder.join(&name), &value.0)?;
                self.written.insert(name, value);
            }
        }
        Ok(())
    }
}

/// The folder that the function reads, or the target of its link, which may not exist yet.
fn folder() -> PathBuf {
    let named = env::var_os("secret_mount_path").map_or(USUAL_FOLDER.into(), PathBuf::from);
    // A trailing slash would hide the link.
    let named: PathBuf = named.components().collect();
    fs::read_link(&named).unwrap_or(named)
}
