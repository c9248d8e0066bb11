//! Takes secret values out of a backend's error, which may echo the request.

use std::collections::BTreeSet;

/// Hiding a shorter value would garble the message, and so give the value away.
const SHORTEST: usize = 4;
/// Values are looked for in pieces, so that one which the backend has cut short is found too.
const PIECE_CHARACTERS: usize = 32;
const KEPT_BYTES: usize = 2 << 10;
/// A piece that starts in the kept part ends within this.
const SEARCHED_BYTES: usize = KEPT_BYTES + PIECE_CHARACTERS * 4;

/// The start of `text`, with `[hidden]` for each stretch that any of `values` covers.
pub fn without<'a>(text: &str, values: impl IntoIterator<Item = &'a str>) -> String {
    let text = &text[..text.floor_char_boundary(SEARCHED_BYTES)];
    let mut is_hidden = vec![false; text.len()];
    for piece in pieces(values) {
        for (at, _) in text.match_indices(piece) {
            is_hidden[at..][..piece.len()].fill(true);
        }
    }
    let mut shown = String::new();
    for (at, letter) in text.char_indices().take_while(|(at, _)| *at < KEPT_BYTES) {
        if !is_hidden[at] {
            shown.push(letter);
        } else if at == 0 || !is_hidden[at - 1] {
            shown.push_str("[hidden]");
        }
    }
    shown
}

/// Each value, and its parts between the characters that an echo would escape.
fn pieces<'a>(values: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let is_escaped = |letter: char| letter.is_control() || "\"\\<>&".contains(letter);
    let parts = values.into_iter().flat_map(|value| value.split(is_escaped).chain([value]));
    let mut pieces = BTreeSet::new();
    for part in parts.map(str::trim).filter(|part| part.len() >= SHORTEST) {
        let starts: Vec<usize> = part.char_indices().map(|(at, _)| at).collect();
        let last = starts.len().saturating_sub(PIECE_CHARACTERS);
        for first in (0..last).step_by(PIECE_CHARACTERS).chain([last]) {
            let end = starts.get(first + PIECE_CHARACTERS).copied().unwrap_or(part.len());
            pieces.insert(&part[starts[first]..end]);
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::without;

    #[test]
    fn hides_values_that_overlap_are_escaped_or_are_cut_short() {
        assert_eq!(without("a admin:hunter2 b", ["admin", "admin:hunter2"]), "a [hidden] b");
        assert_eq!(without(r"key=first\nsecond;", ["first\nsecond"]), r"key=[hidden]\n[hidden];");
        let long = "0123456789abcdefghijklmnopqrstuvwxyzé".repeat(200);
        assert_eq!(without(&format!("is {long}"), [long.as_str()]), "is [hidden]");
        assert_eq!(without("a true b", ["a", "b"]), "a true b");
    }

    #[test]
    fn the_marker_is_never_searched() {
        let values = ["value", "[hid", "den]"].into_iter().cycle().take(300);
        assert_eq!(without("a value", values), "a [hidden]");
    }
}
