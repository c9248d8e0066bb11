//! The draws that a seed decides.

use std::time::Duration;

pub fn up_to(longest: Duration) -> Duration {
    Duration::from_millis(fastrand::u64(..=longest.as_millis() as u64))
}

pub fn chance(probability: f32) -> bool {
    fastrand::f32() < probability
}

/// At least one, in any order.
pub fn some_of(names: &[&'static str]) -> Vec<&'static str> {
    let mut names = names.to_vec();
    fastrand::shuffle(&mut names);
    names.truncate(fastrand::usize(1..=names.len()));
    names
}
