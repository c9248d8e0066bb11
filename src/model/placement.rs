//! What placement goes by, and the fence that it gives.

use std::sync::Arc;

use super::Claim;
use crate::config::{BackendName, Copies};
use crate::openfaas::{FunctionId, Resources, TextMap};

/// All that routes and placement go by.
#[derive(Clone, Debug)]
pub struct PlacementInput {
    pub id: FunctionId,
    /// The name that routes match. It is that of `id`, unless an outer federator deployed the
    /// function under a revision's slot: `pay-1-1-0` is then matched as `pay`.
    pub public_name: Arc<str>,
    pub owner: Option<Arc<str>>,
    pub annotations: TextMap,
    pub constraints: Vec<String>,
    /// In bytes: what it counts for against `max_memory`.
    pub memory: u64,
    /// In bytes: what it may grow to.
    pub peak_memory: u64,
    /// The stamp of the federator that deployed it, which then has a say in its revisions.
    pub outer: Option<Arc<TextMap>>,
}

impl PlacementInput {
    /// With no owner, constraints or memory.
    pub fn new(id: FunctionId, annotations: TextMap) -> Self {
        Self {
            public_name: id.name.clone(),
            id,
            owner: None,
            annotations,
            constraints: Vec::new(),
            memory: 0,
            peak_memory: 0,
            outer: None,
        }
    }

    pub fn sized(self, requests: Option<&Resources>, limits: Option<&Resources>) -> Self {
        let memory = Resources::reserved_memory(requests, limits);
        let peak_memory = Resources::memory_bytes(limits).unwrap_or(0).max(memory);
        Self { memory, peak_memory, ..self }
    }

    /// `outer` is the stamp of the federator that deployed it, if one did.
    pub fn sent_by(self, outer: Option<Arc<TextMap>>) -> Self {
        let claimed = outer.as_deref().and_then(|outer| Claim::at_the_top(outer, &self.id.name));
        let public_name = claimed.map_or(self.public_name.clone(), |claim| claim.name);
        Self { outer, public_name, ..self }
    }

    pub fn owned_by(self, owner: &Arc<str>) -> Self {
        Self { owner: Some(owner.clone()), ..self }
    }
}

/// The backends that a function may be on.
#[derive(Clone, Debug, Default)]
pub struct Fence {
    /// In order of preference.
    pub backends: Vec<BackendName>,
    pub copies: Copies,
    /// Whether a route, an annotation, a constraint or a grant has chosen the backends. Otherwise
    /// they are only the default ones, or those where the function happens to be.
    pub is_chosen: bool,
    /// Where the function was before a deploy that could not see it. Placement prefers these.
    pub homes: Vec<BackendName>,
}
