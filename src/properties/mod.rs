//! What must hold of our own parsers, whatever the input. `fuzz/` and `cargo test` both run these.
//!
//! Each `check` takes bytes, so that a fuzzer's finding can be read, and replayed in a test.
//!
//! This folder is in `src/` because the fuzz targets are another crate, and these checks need
//! private items. It is compiled only for tests and for fuzzing.
//!
//! Each public module holds the `check` of the fuzz target with the same name, and says how that
//! check reads its input. `seeded` runs them all under `cargo test`. This file has their helpers.

// A broken property is reported by a panic.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod backups;
pub mod calls;
pub mod constraints;
#[cfg(feature = "lambda")]
pub mod lambda;
pub mod logs;
pub mod marks;
pub mod messages;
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

/// Turns any text into a number, by reading its last eight bytes as one.
fn number(text: &str) -> u64 {
    text.bytes().fold(0, |number, byte| number << 8 | u64::from(byte))
}

/// Alters `text` with `patch`. The number that `position` stands for chooses a place, and whether
/// the patch overwrites the letters there, is inserted there, or replaces the whole rest.
fn tampered(text: &str, position: &str, patch: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let choice = number(position) as usize;
    let (before, after) = letters.split_at(choice / 3 % (letters.len() + 1));
    let dropped = [patch.chars().count(), 0, usize::MAX][choice % 3];
    before.iter().copied().chain(patch.chars()).chain(after.iter().copied().skip(dropped)).collect()
}

/// The keys with which the checks write and read stamps, marks and sessions.
struct Keyrings {
    /// The key that the checks write with.
    current: Keyring,
    /// A new key, followed by the key of `current` as an old one.
    rotated: Keyring,
    /// Another federation's key, which must open nothing.
    foreign: Keyring,
}

static KEYS: LazyLock<Keyrings> = LazyLock::new(|| {
    let derive = |lines: &[&str]| {
        let lines: Vec<Secret> = lines.iter().map(|line| Secret::new(line)).collect();
        Keyring::derive(&lines).unwrap()
    };
    Keyrings {
        current: derive(&["own"]),
        rotated: derive(&["new", "own"]),
        foreign: derive(&["foreign"]),
    }
});
