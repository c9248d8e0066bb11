//! The `${VARIABLE}` substitution that faas-cli applies to a stack file before it parses it.
//!
//! It is not a shell's. Wherever the two differ, this file follows faas-cli, and
//! `tests/fixtures/substitutions.json` holds what faas-cli has made of many texts.

use super::pattern::Pattern;
use crate::openfaas::name::quoted;

const MAX_NESTING: usize = 16;
/// What may follow a variable's name. The first that fits is taken, so `:-` must come before `:`.
const SIGNS: [&str; 21] = [
    ":-", ":=", ":?", ":+", ":", "=", ",,", ",^", ",", "^^", "^,", "^", "##", "#", "%%", "%", "//",
    "/#", "/%", "/", "",
];
/// Where escapes count, each of these stands for its second character.
const ESCAPES: [&str; 3] = ["$$", r"\\", r"\/"];

/// A `${…}` in a stack file that [`substitute`] cannot read.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: cannot substitute {found}: write ${{NAME}} or ${{NAME:-default}}")]
pub struct SubstitutionError {
    line: usize,
    found: String,
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Whether [`ESCAPES`] count in a piece of text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Escapes {
    Count,
    Stay,
}

/// The text that is still to be read. Each method returns `None` if that text is malformed.
struct Reader<'a> {
    rest: &'a str,
    lookup: Lookup<'a>,
    depth: usize,
}

/// `$NAME` without braces is left alone.
pub fn substitute(text: &str, lookup: Lookup<'_>) -> Result<String, SubstitutionError> {
    let mut reader = Reader { rest: text, lookup, depth: 0 };
    let mut substituted = String::new();
    while !reader.rest.is_empty() {
        let unread = reader.rest;
        substituted += &reader.piece(&[], Escapes::Count).ok_or_else(|| SubstitutionError {
            line: text[..text.len() - unread.len()].matches('\n').count() + 1,
            found: quoted(unread.split_inclusive(['}', '\n']).next().unwrap_or(unread).trim_end()),
        })?;
    }
    Ok(substituted)
}

impl Reader<'_> {
    fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    /// Takes a run of one separator, which counts as a single one.
    fn take_separator(&mut self, separator: char) -> bool {
        let before = self.rest.len();
        self.rest = self.rest.trim_start_matches(separator);
        self.rest.len() < before
    }

    /// Reads one `${…}`, or else the text up to the next one or to one of `ends`.
    fn piece(&mut self, ends: &[char], escapes: Escapes) -> Option<String> {
        if self.take("${") {
            return self.variable();
        }
        let mut text = String::new();
        while let Some(letter) = self.rest.chars().next() {
            let escape = ESCAPES.into_iter().find(|escape| self.rest.starts_with(escape));
            if escapes == Escapes::Count
                && let Some(escape) = escape
            {
                text += &escape[1..];
                self.take(escape);
            } else if ends.contains(&letter) || self.rest.starts_with("${") {
                break;
            } else {
                text.push(letter);
                self.rest = &self.rest[letter.len_utf8()..];
            }
        }
        (!text.is_empty()).then_some(text)
    }

    /// Reads what follows a `${`, up to and with its `}`.
    fn variable(&mut self) -> Option<String> {
        let is_length = self.take("#");
        let end = self.rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_')?;
        let (name, after) = self.rest.split_at(end);
        if name.is_empty() || self.depth == MAX_NESTING {
            return None;
        }
        self.rest = after;
        let value = (self.lookup)(name).unwrap_or_default();
        self.depth += 1;
        let result = if is_length { value.len().to_string() } else { self.changed(value)? };
        self.depth -= 1;
        self.take("}").then_some(result)
    }

    /// Reads a sign such as `:-`, with its arguments, and applies it to a variable's value.
    fn changed(&mut self, value: String) -> Option<String> {
        let sign = SIGNS.into_iter().find(|sign| self.take(sign))?;
        let (first, others) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
        Some(match sign {
            "" | ",^" | "^," => value,
            "," => first.to_lowercase() + others,
            ",," => value.to_lowercase(),
            "^" => upper_case(first) + others,
            "^^" => upper_case(&value),
            "#" | "##" => without_start(&value, &self.piece(&['}'], Escapes::Stay)?, sign == "##"),
            // faas-cli turns the pattern around too, so a class such as `[a-f]` fits no end.
            "%" | "%%" => {
                let pattern = reversed(&self.piece(&['}'], Escapes::Stay)?);
                reversed(&without_start(&reversed(&value), &pattern, sign == "%%"))
            }
            "/" | "//" | "/#" | "/%" => self.replaced(sign, value)?,
            ":" => self.substring(value)?,
            _ => self.or_default(value)?,
        })
    }

    fn or_default(&mut self, value: String) -> Option<String> {
        let mut default = String::new();
        while !self.rest.starts_with('}') {
            default += &self.piece(&['}'], Escapes::Stay)?;
        }
        Some(if value.is_empty() { default } else { value })
    }

    /// Reads `OLD/NEW` or `OLD/`.
    fn replaced(&mut self, sign: &str, value: String) -> Option<String> {
        let old = self.piece(&['/'], Escapes::Count)?;
        if !self.take_separator('/') {
            return None;
        }
        let is_removal = self.rest.starts_with('}');
        let new = if is_removal { String::new() } else { self.piece(&['}'], Escapes::Count)? };
        let replaced = match sign {
            "/" => Some(value.replacen(&old, &new, 1)),
            "//" => Some(value.replace(&old, &new)),
            _ if is_removal => None,
            "/#" => value.strip_prefix(&old).map(|end| format!("{new}{end}")),
            _ => value.strip_suffix(&old).map(|start| format!("{start}{new}")),
        };
        Some(replaced.unwrap_or(value))
    }

    /// Reads `OFFSET` or `OFFSET:LENGTH`, in bytes. A negative offset counts from the end.
    fn substring(&mut self, value: String) -> Option<String> {
        let offset = self.piece(&[':', '}'], Escapes::Stay)?.parse::<isize>();
        let has_length = self.take_separator(':');
        let length =
            if has_length { self.piece(&['}'], Escapes::Stay)?.parse() } else { Ok(isize::MAX) };
        let (Ok(offset), Ok(length)) = (offset, length) else { return Some(value) };
        let start = usize::try_from(offset).unwrap_or(value.len().saturating_add_signed(offset));
        let bytes = Vec::from_iter(value.bytes().skip(start).take(length.try_into().ok()?));
        String::from_utf8(bytes).ok()
    }
}

/// Cuts off the shortest start that fits the pattern, or the longest.
fn without_start(value: &str, pattern: &str, cuts_longest: bool) -> String {
    let Some(pattern) = Pattern::parse(pattern) else { return value.to_owned() };
    let mut lengths = pattern.fitting_starts(value).into_iter().filter(|length| *length > 0);
    let length = if cuts_longest { lengths.next_back() } else { lengths.next() };
    value[length.unwrap_or(0)..].to_owned()
}

/// One letter becomes one letter, so `ß` stays as it is.
fn upper_case(text: &str) -> String {
    let upper = |letter: char| Some(letter.to_uppercase()).filter(|upper| upper.len() == 1)?.next();
    text.chars().map(|letter| upper(letter).unwrap_or(letter)).collect()
}

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_faas_cli() {
        let fixture: serde_json::Value =
            serde_json::from_str(include_str!("../../../tests/fixtures/substitutions.json"))
                .unwrap();
        let lookup = |name: &str| Some(fixture["variables"][name].as_str()?.to_owned());
        for (text, expected) in fixture["results"].as_object().unwrap() {
            assert_eq!(substitute(text, &lookup).ok().as_deref(), expected.as_str(), "{text}");
        }
    }

    #[test]
    fn names_the_line_of_what_it_cannot_substitute() {
        for (case, text) in [
            ("an unknown sign", "${TAG!}"),
            ("no name", "${}"),
            ("an unclosed name", "${TAG"),
            ("an unclosed default", "${TAG:-x"),
            ("endless nesting", &"${A:-".repeat(10_000)),
        ] {
            assert_eq!(
                substitute(&format!("a\nb: {text}"), &|_| None).unwrap_err().line,
                2,
                "{case}"
            );
        }
    }
}
