//! What the tests of the policy share: `scenario` builds a small federation from a short text.

mod scenario;

pub use scenario::{Scenario, id, instance};
