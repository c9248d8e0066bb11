//! Tells when some files may have changed, without reading them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// Polling finds what events miss: network file systems, and a swap of a directory further up.
const POLL: Duration = Duration::from_millis(500);
/// The main file is polled every time, and this many of the others in turn.
const POLLED_AT_ONCE: usize = 32;
/// One save makes several events.
const BURST: Duration = Duration::from_millis(20);

/// Wakes a watcher. File events ring it, and so may any other source.
pub struct Doorbell {
    pub button: SyncSender<()>,
    rings: Receiver<()>,
}

impl Default for Doorbell {
    fn default() -> Self {
        let (button, rings) = sync_channel(1);
        Self { button, rings }
    }
}

/// Notices changes to a fixed set of files, by file events and by polling. It may raise a false
/// alarm, so the watcher compares the content afterwards.
pub struct ChangeDetector<'a> {
    doorbell: &'a Doorbell,
    _watcher: Option<RecommendedWatcher>,
    main_file: PolledFile,
    files: Vec<PolledFile>,
}

impl<'a> ChangeDetector<'a> {
    pub fn new<'p>(
        doorbell: &'a Doorbell,
        main_file: &Path,
        paths: impl Iterator<Item = &'p Path>,
    ) -> Self {
        let files: Vec<PolledFile> = paths.map(PolledFile::new).collect();
        let watcher = watch(&files, doorbell.button.clone())
            .inspect_err(|error| tracing::debug!(%error, "no file events; polling only"));
        let main_file = PolledFile::new(main_file);
        Self { doorbell, _watcher: watcher.ok(), main_file, files }
    }

    /// Waits for one poll at most. `true` if a file may have changed.
    pub fn wait(&mut self) -> bool {
        if self.doorbell.rings.recv_timeout(POLL).is_ok() {
            thread::sleep(BURST);
            return true;
        }
        let turn = POLLED_AT_ONCE.min(self.files.len());
        self.files.rotate_left(turn);
        self.main_file.has_changed() || self.files.iter().take(turn).any(PolledFile::has_changed)
    }
}

/// Watches directories, since a watch on a file would follow the old one when it is replaced.
fn watch(files: &[PolledFile], sender: SyncSender<()>) -> notify::Result<RecommendedWatcher> {
    let spellings = |file: &PolledFile| [path::absolute(&file.path), fs::canonicalize(&file.path)];
    let paths: Vec<PathBuf> = files.iter().flat_map(spellings).flatten().collect();
    let mut names: HashSet<OsString> =
        paths.iter().filter_map(|path| Some(path.file_name()?.to_owned())).collect();
    // The symlink that Kubernetes swaps to update a mounted ConfigMap or Secret.
    names.insert("..data".into());

    let is_ours = move |path: &PathBuf| path.file_name().is_some_and(|name| names.contains(name));
    let on_event = move |event: notify::Result<Event>| {
        if event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(&is_ours)) {
            // If the channel is full, a change has already been signalled.
            let _ = sender.try_send(());
        }
    };
    let options = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(on_event, options)?;
    for directory in paths.iter().filter_map(|path| path.parent()).collect::<HashSet<_>>() {
        // A directory that does not exist yet is left to the poll.
        let _ = watcher.watch(directory, RecursiveMode::NonRecursive);
    }
    Ok(watcher)
}

struct PolledFile {
    path: PathBuf,
    seen: Option<FileVersion>,
}

#[derive(PartialEq)]
struct FileVersion {
    inode: u64,
    size: u64,
    /// The last change to content or permissions, in seconds and nanoseconds.
    changed_at: (i64, i64),
}

impl PolledFile {
    fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), seen: version(path) }
    }

    fn has_changed(&self) -> bool {
        version(&self.path) != self.seen
    }
}

fn version(path: &Path) -> Option<FileVersion> {
    let found = fs::metadata(path).ok()?;
    Some(FileVersion {
        inode: found.ino(),
        size: found.size(),
        changed_at: (found.ctime(), found.ctime_nsec()),
    })
}
