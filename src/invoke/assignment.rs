//! A call whose revision this federator has drawn while a rollout is under way.

use crate::model::Function;
use crate::policy::routing::steer::Steering;

/// Marks a call whose outcome counts towards a rollout's tally. `Invoker::choose` makes one only if
/// the revision was drawn from the function's current split, for a synchronous call with no pin.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub function: &'a Function,
    pub steering: &'a Steering,
}
