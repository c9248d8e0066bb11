//! One thing that a new routing file would do.

use std::sync::Arc;

use crate::config::BackendName;
use crate::model::Revision;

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

#[derive(Debug)]
pub struct Change {
    pub effect: Effect,
    pub revision: Option<Arc<str>>,
    pub backend: Option<BackendName>,
    pub detail: String,
}

impl Effect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Shift => "shift",
            Self::Strand => "strand",
            Self::Prune => "prune",
            Self::Rewrite => "rewrite",
            Self::Warning => "warning",
        }
    }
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
