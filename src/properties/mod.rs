//! What must hold of our own parsers, whatever the input. `fuzz/` and `cargo test` both run these.
//!
//! Each `check` takes bytes, so that a fuzzer's finding can be read, and replayed in a test.

// A broken property is reported by a panic.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod calls;
pub mod constraints;
pub mod logs;
pub mod marks;
pub mod paths;
pub mod routes;
#[cfg(test)]
mod seeded;
pub mod stamps;
pub mod tags;

use std::sync::LazyLock;

use crate::config::Secret;
use crate::model::Keyring;

/// The input's lines, the last of which takes the rest. Missing ones are empty.
fn lines<const COUNT: usize>(input: &[u8]) -> [String; COUNT] {
    let mut lines = input.splitn(COUNT, |byte| *byte == b'\n');
    std::array::from_fn(|_| String::from_utf8_lossy(lines.next().unwrap_or_default()).into())
}

/// A number that any text stands for.
fn number(text: &str) -> u64 {
    text.bytes().fold(0, |number, byte| number << 8 | u64::from(byte))
}

/// Overwrites, inserts or cuts at the place that `position` stands for.
fn tampered(text: &str, position: &str, patch: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let choice = number(position) as usize;
    let (before, after) = letters.split_at(choice / 3 % (letters.len() + 1));
    let dropped = [patch.chars().count(), 0, usize::MAX][choice % 3];
    before.iter().copied().chain(patch.chars()).chain(after.iter().copied().skip(dropped)).collect()
}

struct Keyrings {
    own: Keyring,
    /// A new key, then `own`'s.
    rotated: Keyring,
    foreign: Keyring,
}

static KEYS: LazyLock<Keyrings> = LazyLock::new(|| {
    let derive = |lines: &[&str]| {
        let lines: Vec<Secret> = lines.iter().map(|line| Secret::new(line)).collect();
        Keyring::derive(&lines).unwrap()
    };
    Keyrings {
        own: derive(&["own"]),
        rotated: derive(&["new", "own"]),
        foreign: derive(&["foreign"]),
    }
});
