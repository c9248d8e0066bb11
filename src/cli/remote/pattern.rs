//! The patterns in a stack file's `${NAME#PATTERN}`, as faas-cli reads them.
//!
//! `*` stands for any text, `?` for one character, and `[a-f]` or `[^a-f]` for one of a class.
//! A backslash takes the next character as it is.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

pub struct Pattern(Vec<Part>);

enum Part {
    AnyText,
    Class { ranges: Vec<RangeInclusive<char>>, is_negated: bool },
}

impl Pattern {
    /// `None` if the pattern is malformed.
    pub fn parse(text: &str) -> Option<Self> {
        let only = |letter| Part::Class { ranges: vec![letter..=letter], is_negated: false };
        let mut letters = text.chars().peekable();
        let mut parts = Vec::new();
        while let Some(letter) = letters.next() {
            parts.push(match letter {
                '*' => Part::AnyText,
                '?' => Part::Class { ranges: Vec::new(), is_negated: true },
                '[' => class(&mut letters)?,
                '\\' => only(letters.next()?),
                _ => only(letter),
            });
        }
        Some(Self(parts))
    }

    /// The length in bytes of each start of `text` that fits, the shortest first.
    pub fn fitting_starts(&self, text: &str) -> Vec<usize> {
        let mut lengths = vec![0];
        for part in &self.0 {
            let Some(&shortest) = lengths.first() else { break };
            lengths = match part {
                Part::AnyText => {
                    (shortest..=text.len()).filter(|end| text.is_char_boundary(*end)).collect()
                }
                Part::Class { ranges, is_negated } => {
                    let grown = |length: usize| {
                        let letter = text[length..].chars().next()?;
                        let is_listed = ranges.iter().any(|range| range.contains(&letter));
                        (is_listed != *is_negated).then_some(length + letter.len_utf8())
                    };
                    lengths.into_iter().filter_map(grown).collect()
                }
            };
        }
        lengths
    }
}

/// Reads what follows a `[`, up to and with its `]`.
fn class(letters: &mut Peekable<Chars<'_>>) -> Option<Part> {
    let member = |letters: &mut Peekable<Chars<'_>>| match letters.next()? {
        '-' | ']' => None,
        '\\' => letters.next(),
        letter => Some(letter),
    };
    let is_negated = letters.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || letters.next_if_eq(&']').is_none() {
        let first = member(letters)?;
        let last = if letters.next_if_eq(&'-').is_some() { member(letters)? } else { first };
        ranges.push(first..=last);
    }
    Some(Part::Class { ranges, is_negated })
}
