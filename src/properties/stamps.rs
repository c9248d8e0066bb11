//! Stamps. The input's lines are a function, a revision, a generation, a place in the stamp with
//! a text to put there, and a payload.

use data_encoding::BASE64URL_NOPAD;
use serde_json::to_value;

use super::{KEYS, lines, number, tampered};
use crate::model::stamp::{self, DecodeError};
use crate::model::{Claim, Generation, Rank, Stamp, StampState, tag};
use crate::openfaas::{Deployment, FunctionId, TextMap, annotation, name};

/// What faasd allows for an annotation's key and value.
const LONGEST_ANNOTATION: usize = 4_096;

pub fn check(input: &[u8]) {
    let [function, revision, generation, position, patch, payload] = lines(input);
    let deflated = miniz_oxide::deflate::compress_to_vec(payload.as_bytes(), 1);
    let plain = format!("1.p.1.{}", BASE64URL_NOPAD.encode(&deflated));
    for text in [payload.clone(), plain] {
        let annotations = TextMap::from([(annotation::STAMP.to_owned(), text)]);
        is_harmless(&annotations, &FunctionId::new("ns", function.as_str()));
    }
    if !name::is_portable(&function) {
        return;
    }
    let bits = number(&generation);
    let generation = Generation { millis: bits % Generation::MAX_MILLIS, write: bits as u32 };
    let stamp = Stamp {
        revision: tag::is_valid(&revision).then(|| revision.into()),

        rank: Rank { generation, restamps: (bits >> 32) as u32 },
        constraints: vec![position.clone()],
        ..Stamp::new(&FunctionId::new("ns", function.as_str()), patch.as_str().into(), generation)
    };
    let env_vars = TextMap::from([("PAYLOAD".to_owned(), payload)]);
    let request = Deployment { service: function, env_vars, ..Deployment::default() };
    let changed = |written: &TextMap| {
        let mut changed = written.clone();
        let part = changed.values_mut().nth(patch.len() % written.len()).unwrap();
        *part = tampered(part, &position, &patch);
        changed
    };
    let plain = stamp.write_plain().unwrap();
    reads_back(&stamp, &plain, None);
    is_harmless(&changed(&plain), &stamp.slot());

    let mut sealed = stamp.write(&request, &KEYS.current).unwrap();
    reads_back(&stamp, &sealed, Some(&request));
    claims_only_its_slot(&stamp, &sealed.remove(annotation::CLAIM).unwrap(), &position, &patch);
    opens_only_in_place(&sealed, &stamp.slot());
    // The count of parts has several spellings, but nothing that is sealed has.
    let altered = changed(&sealed);
    if let StampState::Sealed { .. } = stamp::read(&altered, &stamp.slot(), &KEYS.current) {
        assert_eq!(sealed_text(&altered), sealed_text(&sealed));
    }
}

/// A claim reads back, and however it is altered, it names no function that has another slot.
fn claims_only_its_slot(stamp: &Stamp, text: &str, position: &str, patch: &str) {
    let slot = stamp.slot().name;
    let (name, revision) = (stamp.name.clone(), stamp.revision.clone());
    let expected = Claim { name, revision, generation: Some(stamp.rank.generation) };
    assert_eq!(Claim::parse(text, &slot), Some(expected));
    if let Some(claim) = Claim::parse(&tampered(text, position, patch), &slot) {
        assert_eq!(tag::slot(&claim.name, claim.revision.as_deref()), *slot);
        assert!(claim.revision.as_deref().is_none_or(name::is_reference));
    }
}

/// What was made without a key is never sealed, holds no request, and is safe in a header.
fn is_harmless(annotations: &TextMap, slot: &FunctionId) {
    match stamp::read(annotations, slot, &KEYS.current) {
        StampState::Unreadable(_) => {}
        StampState::Plain(stamp) => {
            assert!(stamp.request.is_none() && stamp.slot() == *slot);
            assert!(name::is_routable(&stamp.name));
            assert!(stamp.revision.as_deref().is_none_or(name::is_reference));
            let generation = stamp.rank.generation;
            assert!(Generation::after(Some(generation), 0, 0) > generation);
        }
        other => panic!("{annotations:?} read as {other:?}"),
    }
}

/// `request` is `None` for a plain stamp.
fn reads_back(stamp: &Stamp, written: &TextMap, request: Option<&Deployment>) {
    for (key, value) in written {
        assert!(annotation::is_reserved(key) && key.len() + value.len() <= LONGEST_ANNOTATION);
    }
    let read = match stamp::read(written, &stamp.slot(), &KEYS.current) {
        StampState::Plain(read) if request.is_none() => read,
        StampState::Sealed { stamp, key } if key.is_first => stamp,
        other => panic!("{stamp:?} read as {other:?}"),
    };
    assert_eq!(read.deployment().as_ref(), request);
    let read = Stamp { request: None, ..Stamp::clone(&read) };
    assert_eq!(to_value(read).unwrap(), to_value(stamp).unwrap());
}

fn opens_only_in_place(written: &TextMap, slot: &FunctionId) {
    let rotated = stamp::read(written, slot, &KEYS.rotated);
    assert!(matches!(rotated, StampState::Sealed { key, .. } if !key.is_first));
    for (slot, keys) in [
        (slot, &KEYS.foreign),
        (&slot.sibling(format!("{}x", slot.name)), &KEYS.current),
        (&FunctionId::new("other", slot.name.clone()), &KEYS.current),
    ] {
        assert!(matches!(
            stamp::read(written, slot, keys),
            StampState::Unreadable(DecodeError::Sealed)
        ));
    }
}

fn sealed_text(annotations: &TextMap) -> String {
    annotations.values().filter_map(|part| part.rsplit('.').next()).collect()
}
