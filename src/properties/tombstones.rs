//! Tombstones' names. The input's lines are a function, a slot, a generation, and a place in the
//! name with a text to put there.

use std::sync::Arc;

use super::{KEYS, lines, number, tampered};
use crate::model::{Generation, Tombstone};
use crate::openfaas::{FunctionId, name};

/// What Kubernetes allows for a secret's name.
const LONGEST_NAME: usize = 253;

pub fn check(input: &[u8]) {
    let [function, slot, generation, position, patch] = lines(input);
    let namespace: Arc<str> = "team-a".into();
    let read = |secret: &str| Tombstone::read(&namespace, secret, &KEYS.own);
    assert_eq!(read(&String::from_utf8_lossy(input)), None, "made without a key");

    let function = FunctionId::new(namespace.clone(), function);
    let slot = Some(slot.as_str()).filter(|slot| !slot.is_empty());
    let bits = number(&generation);
    let generation =
        Generation { millis: bits % Generation::MAX_MILLIS, write: (bits >> 8) as u32 };
    assert_eq!(Tombstone::new(&function, slot, generation, &KEYS.none), None);
    let Some(tombstone) = Tombstone::new(&function, slot, generation, &KEYS.own) else {
        return assert!(!name::is_label(&function.name) || !slot.is_none_or(name::is_label));
    };
    let secret = &*tombstone.secret;
    assert!(secret.len() <= LONGEST_NAME && secret.split('.').all(name::is_label), "{secret}");
    assert!(Tombstone::reserves(secret) && Tombstone::reserves(&secret.to_uppercase()));

    assert_eq!(read(secret).as_ref(), Some(&tombstone));
    assert_eq!(Tombstone::read(&namespace, secret, &KEYS.rotated).as_ref(), Some(&tombstone));
    assert_eq!(Tombstone::read(&namespace, secret, &KEYS.foreign), None);
    assert_eq!(Tombstone::read(&namespace, secret, &KEYS.none), None);
    assert_eq!(Tombstone::read(&"team-b".into(), secret, &KEYS.own), None);
    let forged = tampered(secret, &position, &patch);
    assert_eq!(read(&forged).is_some(), forged == secret, "{forged}");

    let own_slot = slot.unwrap_or(&function.name);
    assert!(!tombstone.covers(own_slot, generation));
    if let Some(millis) = generation.millis.checked_sub(1) {
        let earlier = Generation { millis, write: u32::MAX };
        assert!(tombstone.covers(own_slot, earlier));
        assert_eq!(tombstone.covers(&format!("{own_slot}-2"), earlier), slot.is_none());
    }
}
