//! Marks' names. The input's lines are a function, a slot, a generation, a place in the name with
//! a text to put there, and some backends.

use super::{KEYS, lines, number, tampered};
use crate::config::BackendName;
use crate::model::{
    BackendNamespace, Fact, Generation, Mark, ReleaseStep, SecretWrite, StoredMark, Withdrawal,
};
use crate::openfaas::{FunctionId, name};

/// What Kubernetes allows for a secret's name.
const LONGEST_NAME: usize = 253;

pub fn check(input: &[u8]) {
    let [function, slot, generation, position, patch, backends] = lines(input);
    let made_up = StoredMark::read(&at("team-a"), &String::from_utf8_lossy(input), &KEYS.current);
    assert_eq!(made_up, None, "made without a key");

    let function = FunctionId::new("team-a", function);
    let slot = Some(slot.as_str()).filter(|slot| !slot.is_empty());
    let bits = number(&generation);
    let generation =
        Generation { millis: bits % Generation::MAX_MILLIS, write: (bits >> 8) as u32 };
    let removed = Fact::Removed { function: function.clone(), slot: slot.map(Into::into) };
    let tombstone = Mark::new(removed.clone(), generation);
    if tombstone.unsigned_name().is_none() {
        assert!(!name::is_label(&function.name) || !slot.is_none_or(name::is_label));
        return;
    }
    reads_back(&tombstone, &position, &patch);

    let marked_slot = slot.unwrap_or(&function.name);
    assert!(!tombstone.covers(marked_slot, "east", generation));
    if let Some(millis) = generation.millis.checked_sub(1) {
        let earlier = Generation { millis, write: u32::MAX };
        assert!(tombstone.covers(marked_slot, "east", earlier));
        assert_eq!(tombstone.covers(&format!("{marked_slot}-2"), "east", earlier), slot.is_none());
    }

    let backends: Vec<BackendName> = backends.split(',').take(20).map(Into::into).collect();
    let release = |step| Fact::release(function.clone(), marked_slot.into(), step);
    for fact in [
        removed,
        Fact::Expired { function: function.clone(), since: Generation { millis: 7, write: 9 } },
        Fact::secret(&function.name, SecretWrite::Begun),
        Fact::Moved { function: function.clone(), slot: slot.map(Into::into) },
        Fact::secret(&function.name, SecretWrite::SetFromFile(bits)),
        Fact::secret(&function.name, SecretWrite::Unset),
        release(ReleaseStep::Share(bits as u16)),
        release(ReleaseStep::Current),
        release(ReleaseStep::Withdrawn(Withdrawal::Rollback)),
    ] {
        let parts = Mark::new(fact, generation).limited_to(&backends);
        assert!(backends.iter().all(|name| parts.iter().any(|part| part.reaches(name))));
        for part in &parts {
            reads_back(part, &position, &patch);
            assert!(!part.reaches("a name, with a comma"));
            assert!(part.successor().replaces(part) && !part.replaces(&part.successor()));
            assert!(!part.replaces(part) && !part.replaces(&tombstone));
        }
    }
}

fn reads_back(mark: &Mark, position: &str, patch: &str) {
    let home = at("team-a");
    let stored = StoredMark::sign(mark, &home, &KEYS.current).unwrap();
    let secret = &*stored.secret;
    assert!(secret.len() <= LONGEST_NAME && secret.split('.').all(name::is_label), "{secret}");
    assert!(name::is_mark(secret) && name::is_mark(&secret.to_uppercase()));

    assert_eq!(StoredMark::read(&home, secret, &KEYS.current).as_ref(), Some(&stored));
    let mut under_old_key = stored.clone();
    under_old_key.key.is_first = false;
    assert_eq!(StoredMark::read(&home, secret, &KEYS.rotated), Some(under_old_key));
    assert_eq!(StoredMark::read(&home, secret, &KEYS.foreign), None);
    assert_eq!(StoredMark::read(&at("team-b"), secret, &KEYS.current), None);
    let forged = tampered(secret, position, patch);
    let is_accepted = StoredMark::read(&home, &forged, &KEYS.current).is_some();
    assert_eq!(is_accepted, forged == secret, "{forged}");
}

fn at(namespace: &str) -> BackendNamespace {
    BackendNamespace { backend: "east".into(), namespace: namespace.into(), own_namespace: None }
}
