//! One thing that a new routing file would do.

use std::sync::Arc;

use crate::config::BackendName;
use crate::model::Revision;

/// The kind of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Create,
    /// Calls go elsewhere.
    Shift,
    /// Left where the file no longer wants it, or out of the federation's reach.
    Strand,
    Prune,
    /// Written again, with other overrides.
    Rewrite,
    /// No change, but something to see to first.
    Warning,
}

/// One finding of a preview about one function. `revision` and `backend` narrow it where they are
/// given, and `detail` is for the user to read.
#[derive(Debug)]
pub struct Change {
    pub effect: Effect,
    pub revision: Option<Arc<str>>,
    pub backend: Option<BackendName>,
    pub detail: String,
}

impl Change {
    pub fn new(effect: Effect, detail: impl Into<String>) -> Self {
        Self { effect, revision: None, backend: None, detail: detail.into() }
    }

    pub fn of(self, revision: &Revision) -> Self {
        Self { revision: revision.tag.clone(), ..self }
    }

    pub fn on(self, backend: &BackendName) -> Self {
        Self { backend: Some(backend.clone()), ..self }
    }
}
