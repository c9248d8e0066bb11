//! What this federator knows of copies' readiness that their counts of replicas do not show.
//!
//! The first row that fits applies. Any other copy is as its counts say.
//!
//! | The copy is listed as | And | It counts as |
//! |---|---|---|
//! | Anything | This federator is updating it, or watching whether it stays up | Starting |
//! | Ready | Its provider says so of any running container, and it has not answered yet | Starting |
//! | Starting | It was scaled to zero until just now | Cold, so that calls wait for it |

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Capabilities, Instance, Readiness};

/// A copy that has not woken after this long is broken, and an earlier revision may stand in.
const LONGEST_WAKING: Duration = Duration::from_secs(120);

/// The notes on one namespace of one backend, by the copies' names.
#[derive(Debug, Default)]
pub struct ReadinessNotes {
    held: BTreeSet<Arc<str>>,
    answering: BTreeMap<Arc<str>, Note>,
    waking: BTreeMap<Arc<str>, Note>,
}

/// Which write of a copy a note is about, and when the note was made.
#[derive(Clone, Copy, Debug)]
struct Note {
    stamp_digest: u64,
    at: Instant,
}

impl Note {
    fn is_about(&self, copy: &Instance) -> bool {
        self.stamp_digest == copy.stamp_digest
    }
}

impl ReadinessNotes {
    /// The copy as it counts, by the table at the top of this file.
    pub fn corrected(&self, copy: &Arc<Instance>, capabilities: Capabilities) -> Arc<Instance> {
        let is_waking = || self.waking.get(&copy.name).is_some_and(|note| note.is_about(copy));
        let is_untried = || capabilities.is_ready_once_running && self.awaits_answer(copy);
        let readiness = match copy.readiness() {
            _ if self.held.contains(&copy.name) => Readiness::Starting,
            Readiness::Ready if is_untried() => Readiness::Starting,
            Readiness::Starting if is_waking() => Readiness::Cold,
            _ => return copy.clone(),
        };
        Arc::new(copy.known_to_be(readiness))
    }

    /// Whether a running copy has yet to be seen answering. Only the federation's own are asked.
    pub fn awaits_answer(&self, copy: &Instance) -> bool {
        let has_answered = self.answering.get(&copy.name).is_some_and(|note| note.is_about(copy));
        copy.is_sealed() && copy.replicas > 0 && !has_answered
    }

    pub fn hold(&mut self, name: Arc<str>) {
        self.held.insert(name);
    }

    pub fn release(&mut self, name: &str) {
        self.held.remove(name);
    }

    pub fn saw_answer(&mut self, copy: &Instance, at: Instant) {
        self.answering.insert(copy.name.clone(), Note { stamp_digest: copy.stamp_digest, at });
    }

    pub fn forget_answer(&mut self, name: &str) {
        self.answering.remove(name);
    }

    /// Takes one copy's change between two listings, of which the later began `at`.
    pub fn saw_change(&mut self, before: &Instance, after: &Instance, at: Instant) {
        let has_been_woken = before.readiness() == Readiness::Cold
            && after.readiness() == Readiness::Starting
            && before.stamp_digest == after.stamp_digest;
        if has_been_woken {
            self.waking.insert(after.name.clone(), Note { stamp_digest: after.stamp_digest, at });
        }
    }

    /// Drops the notes that a listing, which `began` then, has outdated. Returns their names.
    pub fn expire<'a>(
        &mut self,
        listed: impl Fn(&str) -> Option<&'a Arc<Instance>>,
        began: Instant,
    ) -> Vec<Arc<str>> {
        let has_woken_or_failed = |name: &Arc<str>, note: &mut Note| {
            let is_starting =
                listed(name).is_some_and(|copy| copy.readiness() == Readiness::Starting);
            !is_starting || began > note.at + LONGEST_WAKING
        };
        let has_stopped = |name: &Arc<str>, note: &mut Note| {
            note.at < began && listed(name).is_none_or(|copy| copy.replicas == 0)
        };
        let waking = self.waking.extract_if(.., has_woken_or_failed);
        let answering = self.answering.extract_if(.., has_stopped);
        waking.chain(answering).map(|(name, _)| name).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::tests::instance;

    #[test]
    fn a_copy_that_never_wakes_counts_as_starting_again() {
        let copy = instance("east 1 starting");
        let mut notes = ReadinessNotes::default();
        let woken = Instant::now();
        notes.saw_change(&copy.known_to_be(Readiness::Cold), &copy, woken);
        for (seconds, expected) in [(119, Readiness::Cold), (121, Readiness::Starting)] {
            notes.expire(|_| Some(&copy), woken + Duration::from_secs(seconds));
            assert_eq!(notes.corrected(&copy, Capabilities::default()).readiness(), expected);
        }
    }
}
