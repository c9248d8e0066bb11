//! What a federator remembers of secrets. Losing it loses only a value that has yet to catch up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::config::{BackendName, FileSecret};
use crate::model::Generation;
use crate::openfaas::{FunctionId, Secret};
use crate::policy::converge::secrets::{FileHistory, Supply, TakenWrite};

/// Past either of these, a user's further values are not kept.
const MAX_VALUES_PER_USER: usize = 1_000;
const MAX_BYTES_PER_USER: usize = 16 << 20;

/// A file whose date has risen to within this time of the present has just been touched.
const JUST_NOW_MILLIS: u64 = 60_000;

/// The values that the reconciler can give to a backend that lacks them, by the secret's namespace
/// and name. They are kept only in memory, since a backend never gives a value back.
#[derive(Default)]
pub struct SecretValues(Mutex<BTreeMap<FunctionId, Remembered>>);

/// What this federator has of one secret.
#[derive(Clone)]
pub struct Remembered {
    pub source: Source,
    /// The backends that have said that they have the secret, though they do not list it.
    pub unlisted: BTreeSet<BackendName>,
}

/// Where a remembered value came from.
#[derive(Clone)]
pub enum Source {
    /// A user's write through this federator.
    Taken {
        write: TakenWrite,
        value: Arc<Secret>,
        user: Arc<str>,
        /// When a backend was last known, or feared, to lack the value.
        needed_at: Instant,
    },
    /// A file that `secrets` in the routing file names.
    File(FileSecret, FileHistory),
}

impl Source {
    pub fn supply(&self) -> Supply<'_> {
        match self {
            Self::Taken { write, .. } => Supply::Taken(write),
            Self::File(secret, history) => Supply::File(secret, *history),
        }
    }

    pub fn value_for(&self, name: &str, backend: &str) -> Arc<Secret> {
        match self {
            Self::Taken { value, .. } => value.clone(),
            Self::File(secret, _) => Arc::new(secret.value_for(backend).to_request(name)),
        }
    }
}

impl SecretValues {
    pub fn get(&self, id: &FunctionId) -> Option<Remembered> {
        self.0.lock().get(id).cloned()
    }

    pub fn ids(&self) -> Vec<FunctionId> {
        self.0.lock().keys().cloned().collect()
    }

    pub fn edit(&self, id: &FunctionId, edit: impl FnOnce(&mut Remembered)) {
        if let Some(remembered) = self.0.lock().get_mut(id) {
            edit(remembered);
        }
    }

    pub fn forget(&self, id: &FunctionId) {
        self.0.lock().remove(id);
    }

    /// Remembers the value that a user has written, if the user's limits allow. Any earlier value
    /// is forgotten either way.
    pub fn keep(&self, id: &FunctionId, user: &Arc<str>, value: Secret, write: TakenWrite) {
        let size = |secret: &Secret| secret.value.len() + secret.raw_value.len();
        let mut all = self.0.lock();
        all.remove(id);
        let sizes = all.values().filter_map(|known| match &known.source {
            Source::Taken { user: author, value, .. } if author == user => Some(size(value)),
            _ => None,
        });
        let sizes: Vec<usize> = sizes.chain([size(&value)]).collect();
        if sizes.len() <= MAX_VALUES_PER_USER && sizes.iter().sum::<usize>() <= MAX_BYTES_PER_USER {
            let source = Source::Taken {
                write,
                value: Arc::new(value),
                user: user.clone(),
                needed_at: Instant::now(),
            };
            all.insert(id.clone(), Remembered { source, unlisted: BTreeSet::new() });
        }
    }

    /// Takes the routing file's `secrets`. A file that has just been changed or touched is the newest
    /// there is, whatever dates it and the marks bear.
    pub fn follow(&self, files: &BTreeMap<FunctionId, FileSecret>, now_millis: u64) {
        let mut all = self.0.lock();
        all.retain(|id, known| {
            matches!(known.source, Source::Taken { .. }) || files.contains_key(id)
        });
        for (id, file) in files {
            let mut history = FileHistory {
                saved: Generation { millis: file.saved_millis, write: 0 },
                ..FileHistory::default()
            };
            if let Some(Source::File(before, earlier)) = all.get(id).map(|known| &known.source) {
                if before == file {
                    continue;
                }
                let has_changed =
                    (&before.value, &before.own_values) != (&file.value, &file.own_values);
                let was_touched = file.saved_millis > before.saved_millis
                    && file.saved_millis.saturating_add(JUST_NOW_MILLIS) > now_millis;
                history.seen = earlier.seen;
                history.saved = if has_changed || was_touched {
                    Generation::after(Some(earlier.seen), now_millis, 0)
                } else {
                    history.saved.max(earlier.saved)
                };
            }
            all.insert(
                id.clone(),
                Remembered {
                    source: Source::File(file.clone(), history),
                    unlisted: BTreeSet::new(),
                },
            );
        }
    }
}
