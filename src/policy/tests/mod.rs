//! What the tests of the policy share.

mod scenario;

pub use scenario::{Scenario, id};
