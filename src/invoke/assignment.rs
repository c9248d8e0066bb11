//! A call whose revision this federator has drawn while a rollout is under way.

use crate::model::Function;
use crate::policy::routing::steer::Steering;

#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub function: &'a Function,
    pub steering: &'a Steering,
}
