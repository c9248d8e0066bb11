//! Parses YAML into a tree, with aliases and merge keys expanded within limits.

use std::collections::HashMap;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

use super::limits::{MAX_ALIASED_VALUES, MAX_DEPTH, MAX_DOCUMENTS, MAX_EXPANDED_BYTES, MAX_VALUES};
use super::syntax;
use crate::source::error::{Diagnostic, shown};

/// A YAML value and the line on which it is defined. [`documents`] makes the tree, in which every
/// key is a scalar, and no map has a key twice.
pub struct Node {
    pub line: u64,
    pub value: Value,
    /// Whether it is a scalar without quotes, which other readers of YAML may take for a number or
    /// a boolean.
    pub is_bare: bool,
}

/// What a [`Node`] holds. A number or a boolean is a scalar, spelled as it was typed.
pub enum Value {
    /// Nothing, `~` or `null`, as typed.
    Empty(String),
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn new(line: u64, value: Value) -> Self {
        Self { line, value, is_bare: false }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Empty(text) | Value::Scalar(text) => Some(text),
            Value::List(_) | Value::Map(_) => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.value, Value::Empty(_))
    }

    /// As Go's YAML reads it into lists and maps of text. It leaves out a null item, and a null key.
    pub fn into_json(self) -> serde_json::Value {
        match self.value {
            Value::Empty(text) if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()) => {
                serde_json::Value::Null
            }
            Value::Empty(text) | Value::Scalar(text) => text.into(),
            Value::List(items) => {
                items.into_iter().map(Self::into_json).filter(|item| !item.is_null()).collect()
            }
            Value::Map(entries) => {
                let entry = |(key, value): (Self, Self)| {
                    Some((key.into_json().as_str()?.to_owned(), value.into_json()))
                };
                entries.into_iter().filter_map(entry).collect()
            }
        }
    }

    /// JSON has no lines to blame, so every node gets line 0.
    pub fn from_json(json: serde_json::Value) -> Self {
        let is_bare = json.is_number() || json.is_boolean();
        let value = match json {
            serde_json::Value::Null => Value::Empty(String::new()),
            serde_json::Value::String(text) => Value::Scalar(text),
            serde_json::Value::Array(items) => {
                Value::List(items.into_iter().map(Self::from_json).collect())
            }
            serde_json::Value::Object(entries) => {
                let entry = |(key, value): (String, _)| {
                    (Self::from_json(key.into()), Self::from_json(value))
                };
                Value::Map(entries.into_iter().map(entry).collect())
            }
            other => Value::Scalar(other.to_string()),
        };
        Self { line: 0, value, is_bare }
    }

    /// For a document that begins after this many lines of another.
    pub fn move_down(&mut self, lines: u64) {
        self.line += lines;
        match &mut self.value {
            Value::Empty(_) | Value::Scalar(_) => {}
            Value::List(items) => items.iter_mut().for_each(|item| item.move_down(lines)),
            Value::Map(entries) => {
                let nodes = entries.iter_mut().flat_map(|(key, value)| [key, value]);
                nodes.for_each(|node| node.move_down(lines));
            }
        }
    }

    /// Takes some entries out of a map.
    pub fn take(&mut self, is_taken: impl Fn(&str) -> bool) -> Vec<(Self, Self)> {
        let Value::Map(entries) = &mut self.value else { return Vec::new() };
        entries.extract_if(.., |(key, _)| key.text().is_some_and(&is_taken)).collect()
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Map(entries) = &self.value else { return None };
        entries.iter().find(|(found, _)| found.text() == Some(key)).map(|(_, value)| value)
    }
}

/// Parses every document of a file, and leaves out the empty ones.
pub fn documents(source: &str) -> Result<Vec<Node>, Diagnostic> {
    syntax::refuse_paste_damage(source)?;
    foreign_documents(source)
}

/// The same for another program's file, in which an odd space is that program's business.
pub fn foreign_documents(source: &str) -> Result<Vec<Node>, Diagnostic> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_VALUES,
            max_depth: MAX_DEPTH,
            max_documents: MAX_DOCUMENTS,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
            max_recorded_anchor_bytes: MAX_EXPANDED_BYTES,
            // Hundreds of backends may well share one anchor.
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_VALUES },
        // The parser compares keys as numbers, and would take `010` for a second `10`.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        // A commit such as `123e456` is no overflowing number.
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        reject_unsupported_tags: true,
        emit_comments: false,
        with_snippet: false,
    };
    let parsed: Vec<Spanned<Parsed>> =
        serde_saphyr::from_str_multiple_with_options(source, options)
            .map_err(|error| syntax::explain(&error, source))?;
    let filled = parsed.into_iter().filter(|document| !matches!(document.value, Parsed::Null));
    filled.map(|document| restore(document, source)).collect()
}

/// A value as the parser reports it.
enum Parsed {
    Null,
    /// A number or a boolean, whose spelling is left only in the source.
    Interpreted,
    Text(String),
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<Parsed>, Spanned<Parsed>)>),
}

/// Turns the parser's value into a [`Node`], with each scalar's spelling taken from `source`.
fn restore(parsed: Spanned<Parsed>, source: &str) -> Result<Node, Diagnostic> {
    let line = parsed.defined.line();
    let span = parsed.defined.span();
    let typed = || {
        let start = span.byte_offset()? as usize;
        source.get(start..start + span.byte_len()? as usize)
    };
    let value = match parsed.value {
        Parsed::Null => {
            let word = typed().filter(|text| *text == "~" || text.eq_ignore_ascii_case("null"));
            Value::Empty(word.unwrap_or_default().to_owned())
        }
        Parsed::Interpreted => {
            let text = typed().ok_or_else(|| Diagnostic::at(line, "put this value in quotes"))?;
            Value::Scalar(text.to_owned())
        }
        Parsed::Text(text) => Value::Scalar(text),
        Parsed::List(items) => Value::List(
            items.into_iter().map(|item| restore(item, source)).collect::<Result<_, _>>()?,
        ),
        Parsed::Map(entries) => {
            let entries = entries
                .into_iter()
                .map(|(key, value)| Ok((restore(key, source)?, restore(value, source)?)))
                .collect::<Result<Vec<_>, Diagnostic>>()?;
            check_keys(&entries)?;
            Value::Map(entries)
        }
    };
    let is_bare = matches!(&value, Value::Scalar(text) if typed() == Some(text));
    Ok(Node { line, value, is_bare })
}

fn check_keys(entries: &[(Node, Node)]) -> Result<(), Diagnostic> {
    let mut seen = HashMap::new();
    for (key, _) in entries {
        let Some(text) = key.text() else {
            let cause = "a list or a map stands where a key belongs; is a `{{ }}` left unfilled?";
            return Err(Diagnostic::at(key.line, cause));
        };
        if let Some(first) = seen.insert(text, key.line) {
            let cause = format!("duplicate key {}, first given on line {first}", shown(text));
            return Err(Diagnostic::at(key.line, cause));
        }
    }
    Ok(())
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! interpreted {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E: de::Error>(self, _: $type) -> Result<Parsed, E> {
            Ok(Parsed::Interpreted)
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    interpreted!(visit_bool(bool), visit_f64(f64));
    interpreted!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_unit<E: de::Error>(self) -> Result<Parsed, E> {
        Ok(Parsed::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed, E> {
        Ok(Parsed::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Parsed, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Parsed::Map)
    }
}
