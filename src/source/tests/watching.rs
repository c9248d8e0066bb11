use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::completed;
use crate::config::Config;
use crate::source::{ConfigError, Reload, Watcher, follow};

const PATIENCE: Duration = Duration::from_secs(20);
/// Long enough for the watcher to report, where the test is that it does not.
const SILENCE: Duration = Duration::from_secs(1);

struct Watched {
    watcher: Watcher,
    outcomes: Receiver<Result<Config, ConfigError>>,
}

impl Watched {
    fn start(path: &Path) -> Self {
        let (sender, outcomes) = channel();
        let report = move |reload| match reload {
            Reload::Loaded(config) | Reload::Teams(config) => drop(sender.send(Ok(config))),
            Reload::Rejected(error) => drop(sender.send(Err(error))),
        };
        let (_, watcher) = follow(path, None, |_| None, report).unwrap();
        Self { watcher, outcomes }
    }

    fn next(&self) -> Result<Config, String> {
        self.outcomes.recv_timeout(PATIENCE).unwrap().map_err(|error| error.to_string())
    }

    fn expect_namespace(&self, namespace: &str) {
        assert_eq!(&*self.next().unwrap().default_namespace, namespace);
    }

    fn expect_silence(&self) {
        assert_eq!(self.outcomes.recv_timeout(SILENCE).err(), Some(RecvTimeoutError::Timeout));
    }
}

fn file(namespace: &str) -> String {
    completed(&format!("default_namespace: {namespace}\nauth: none"))
}

fn started() -> (tempfile::TempDir, PathBuf, Watched) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("routes.yaml");
    fs::write(&path, file("first")).unwrap();
    let watched = Watched::start(&path);
    (directory, path, watched)
}

fn swap_link(link: &Path, target: &str) {
    symlink(target, link.with_file_name("next")).unwrap();
    fs::rename(link.with_file_name("next"), link).unwrap();
}

#[test]
fn follows_edits_renames_and_recreation() {
    // The key is elsewhere, since a default key file is written again while its folder is emptied.
    let key_file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&key_file, "k".repeat(32)).unwrap();
    let file = |namespace| format!("{}key_file: {}", file(namespace), key_file.path().display());
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("routes.yaml");
    fs::write(&path, file("first")).unwrap();
    let watched = Watched::start(&path);

    fs::write(&path, file("edited")).unwrap();
    watched.expect_namespace("edited");

    fs::write(directory.path().join("new"), file("renamed")).unwrap();
    fs::rename(directory.path().join("new"), &path).unwrap();
    watched.expect_namespace("renamed");

    fs::remove_dir_all(directory.path()).unwrap();
    assert!(watched.next().unwrap_err().ends_with("there is no such file"));
    fs::create_dir(directory.path()).unwrap();
    fs::write(&path, file("recreated")).unwrap();
    watched.expect_namespace("recreated");
}

#[test]
fn follows_a_swapped_symlink() {
    // As Kubernetes mounts a ConfigMap, and as git-sync publishes a checkout.
    for (link, watched_path) in [("..data", "routes.yaml"), ("current", "current/routes.yaml")] {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        let publish = |version: &str| {
            fs::create_dir(root.join(version)).unwrap();
            fs::write(root.join(version).join("routes.yaml"), file(version)).unwrap();
            swap_link(&root.join(link), version);
        };
        publish("a");
        symlink("..data/routes.yaml", root.join("routes.yaml")).unwrap();
        let watched = Watched::start(&root.join(watched_path));
        for (old, new) in [("a", "b"), ("b", "c")] {
            publish(new);
            fs::remove_dir_all(root.join(old)).unwrap();
            watched.expect_namespace(new);
        }
    }
}

#[test]
fn follows_named_files_even_of_a_rejected_file() {
    let (directory, path, watched) = started();
    fs::write(&path, file("first") + "key_file: secrets/key").unwrap();
    assert!(watched.next().unwrap_err().contains("cannot read `key_file`"));
    fs::create_dir(directory.path().join("secrets")).unwrap();
    for key in ["a".repeat(32), "b".repeat(32)] {
        fs::write(directory.path().join("secrets/key"), &key).unwrap();
        assert_eq!(watched.next().unwrap().keys[0].expose(), key);
    }
}

#[test]
fn reports_each_outcome_once() {
    let (_directory, path, watched) = started();
    fs::write(&path, file("first")).unwrap();
    watched.expect_silence();

    fs::write(&path, file("BAD")).unwrap();
    assert!(watched.next().unwrap_err().contains("routes.yaml:1: `BAD`"));
    fs::write(&path, file("BAD") + "# still").unwrap();
    watched.expect_silence();

    fs::write(&path, file("first")).unwrap();
    watched.expect_namespace("first");
    fs::write(&path, file("BAD")).unwrap();
    assert!(watched.next().is_err());
}

#[test]
fn its_thread_ends_when_it_is_dropped() {
    let (_directory, _, Watched { watcher, outcomes }) = started();
    drop(watcher);
    assert_eq!(outcomes.recv_timeout(PATIENCE).err(), Some(RecvTimeoutError::Disconnected));
}
