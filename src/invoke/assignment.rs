//! A call whose revision this federator has drawn while a rollout is under way.

use crate::model::Function;

#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub function: &'a Function,
    /// A digest of its `sticky` key.
    pub caller: Option<u64>,
}
