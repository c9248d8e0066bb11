//! Image tags. The input's lines are a function's name and two tags.

use super::lines;
use crate::model::tag;
use crate::openfaas::name;

pub fn check(input: &[u8]) {
    let [function, first, second] = lines(input);
    let of_anything = tag::of_image(&first);
    assert!(of_anything.len() <= first.len().max(tag::LATEST.len()));
    for tag in [&first, &second].into_iter().filter(|tag| tag::is_valid(tag)) {
        is_found_in_an_image(tag);
        is_a_version_only_if_it_spells_one(tag);
    }
    if name::is_portable(&function) && tag::is_valid(&first) && tag::is_valid(&second) {
        let slots = [&first, &second].map(|tag| accepted_slot(&function, tag));
        assert_eq!(slots[0] == slots[1], first == second, "{first:?} and {second:?}: {slots:?}");
        // A tag that spells out another's name on the backends is the likeliest to take it.
        let mimic = slots[0].strip_prefix(&format!("{function}-")).unwrap_or_default();
        for mimic in [mimic.to_owned(), mimic.replace('-', ".")] {
            if mimic != first && tag::is_valid(&mimic) {
                assert_ne!(accepted_slot(&function, &mimic), slots[0], "{mimic:?} and {first:?}");
            }
        }
    }
}

fn is_found_in_an_image(tag: &str) {
    assert!(http::HeaderValue::from_str(tag).is_ok());
    for repository in ["echo", "localhost:5000/team/echo"] {
        for digest in ["", "@sha256:0123456789abcdef"] {
            assert_eq!(tag::of_image(&format!("{repository}:{tag}{digest}")), tag);
        }
    }
}

fn is_a_version_only_if_it_spells_one(tag: &str) {
    let Some(numbers) = tag::stable_version(tag) else { return };
    let words: Vec<&str> = tag.strip_prefix(['v', 'V']).unwrap_or(tag).split('.').collect();
    assert!(words.len() == numbers.len() && numbers.len() <= 4, "{tag:?}");
    for (word, number) in words.iter().zip(numbers) {
        assert_eq!(*word, format!("{number:0width$}", width = word.len()), "{tag:?}");
    }
}

/// The revision's name on the backends, which each kind of backend must accept.
fn accepted_slot(function: &str, tag: &str) -> String {
    let slot = tag::slot(function, Some(tag));
    if tag == tag::LATEST {
        assert_eq!(slot, function);
    } else {
        assert!(name::is_portable(&slot) && slot.len() <= name::MAX_WITH_SECRETS, "{slot:?}");
        assert!(function.contains("--") || !slot.contains("--"), "{slot:?}");
        assert_ne!(slot, function);
    }
    slot
}
