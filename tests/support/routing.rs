//! A routing file in a directory of its own, written from a short text.
//!
//! - `$east` stands for that backend's `url`, `auth` and `tls`, inside braces:
//!   `backends: {east: {$east, max_inflight: 2}}`. `$east.url` is its URL alone.
//! - `auth`, `backends`, `timeouts` and `sync` are added after the text if it leaves them out.
//! - `federation-key`, and each `NAME-password` that the text names, exist.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Backend, password};

/// What the file `federation-key` holds.
pub const KEY: &str = "a-key-for-tests-only-0123456789abcdefghij";
const FILE: &str = "routes.yaml";

/// The ways in which a file gets saved.
#[derive(Clone, Copy, Debug)]
pub enum Save {
    InPlace,
    Rename,
    /// As Kubernetes updates a ConfigMap: the file is a link through `..data`, which is swapped.
    DataSwap,
}

pub struct Routing {
    directory: TempDir,
    backends: Vec<Entry>,
}

struct Entry {
    name: String,
    url: String,
    keys: String,
}

impl Routing {
    pub fn new(backends: &[&Backend]) -> Self {
        let mut routing = Self { directory: TempDir::new().unwrap(), backends: Vec::new() };
        routing.write("federation-key", KEY);
        backends.iter().for_each(|backend| routing.introduce(backend));
        routing
    }

    pub fn introduce(&mut self, backend: &Backend) {
        let (keys, files) = backend.routing_entry();
        files.iter().for_each(|(name, content)| self.write(name, content));
        self.backends.push(Entry { name: backend.name().into(), url: backend.url(), keys });
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn path(&self) -> PathBuf {
        self.directory().join(FILE)
    }

    /// Replaces a file beside the routing file in one step.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let draft = self.directory().join(".draft");
        fs::write(&draft, content).unwrap();
        fs::rename(draft, self.directory().join(name)).unwrap();
    }

    /// The whole file that a short text stands for.
    pub fn render(&self, text: &str) -> String {
        let mut file = dedent(text);
        let all = self.backends.iter().map(|entry| format!("\n  {0}: {{${0}}}", entry.name));
        for (key, value) in [
            ("auth:", " {users: {admin: {password_file: admin-password, role: admin}}}"),
            ("backends:", &all.collect::<String>()),
            // Patient, so that a busy machine does not look like an outage.
            ("timeouts:", " {connect: 10s, list: 10s}"),
            ("sync:", " {interval: 100ms, settle: 500ms, remember: 500ms}"),
        ] {
            if !file.lines().any(|line| line.starts_with(key)) {
                file += &format!("{key}{value}\n");
            }
        }
        let mut longest_first: Vec<_> = self.backends.iter().collect();
        longest_first.sort_by_key(|entry| std::cmp::Reverse(entry.name.len()));
        for Entry { name, url, keys } in longest_first {
            file = file.replace(&format!("${name}.url"), url).replace(&format!("${name}"), keys);
        }
        for word in file.split([' ', ',', '}', '\n']) {
            if let Some(name) = word.strip_suffix("-password")
                && !self.directory().join(word).exists()
            {
                self.write(word, password(name) + "\n");
            }
        }
        file
    }

    pub fn save(&self, way: Save, content: impl AsRef<[u8]>) {
        match way {
            Save::InPlace => fs::write(self.path(), content).unwrap(),
            Save::Rename => self.write(FILE, content),
            Save::DataSwap => self.swap_data(content.as_ref()),
        }
    }

    fn swap_data(&self, content: &[u8]) {
        let inside = |name: &str| self.directory().join(name);
        let link = |target: &str, name: &str| {
            symlink(target, inside("..link")).unwrap();
            fs::rename(inside("..link"), inside(name)).unwrap();
        };
        let previous = fs::read_link(inside("..data"));
        let version = format!("..{}", fastrand::u64(..));
        fs::create_dir(inside(&version)).unwrap();
        fs::write(inside(&version).join(FILE), content).unwrap();
        link(&version, "..data");
        if !self.path().is_symlink() {
            link(&format!("..data/{FILE}"), FILE);
        }
        if let Ok(previous) = previous {
            fs::remove_dir_all(self.directory().join(previous)).unwrap();
        }
    }
}

/// Lets a test indent its text. Blank lines go, and each line ends in a newline.
fn dedent(text: &str) -> String {
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let indent = lines().map(|line| line.len() - line.trim_start().len()).min().unwrap_or(0);
    lines().map(|line| format!("{}\n", &line[indent..])).collect()
}
