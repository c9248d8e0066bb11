//! Reads serde types from a tree, with errors that name the key and never the value.
//!
//! Two conventions stand in for what serde cannot express. A struct named `Located` gets the line
//! beside the value. An enum whose variants are named `Scalar`, `List` and `Map` is chosen by the
//! value's shape; an untagged enum would lose both the line and the cause of an error.

use std::fmt::Display;
use std::iter;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess,
    Visitor,
};

use super::{Node, Value};
use crate::source::error::{Diagnostic, shown, suggestion};

/// One of the three forms that a YAML value has.
struct Shape {
    /// The name of the enum variant that takes a value of this shape.
    variant: &'static str,
    /// What an error calls the shape.
    words: &'static str,
}

const SCALAR: Shape = Shape { variant: "Scalar", words: "a single value" };
const LIST: Shape = Shape { variant: "List", words: "a list" };
const MAP: Shape = Shape { variant: "Map", words: "a map of `key: value`" };
const SHAPES: [Shape; 3] = [SCALAR, LIST, MAP];

pub fn read<T: DeserializeOwned>(root: &Node) -> Result<T, Diagnostic> {
    NodeDeserializer { node: root, line: root.line, path: String::new() }.read(PhantomData)
}

#[derive(Clone)]
struct NodeDeserializer<'a> {
    node: &'a Node,
    /// The line to blame. For a list or a map it is the key's, since the value may begin below.
    line: u64,
    /// The keys that lead to the node, such as `routes#2.match`.
    path: String,
}

impl<'a> NodeDeserializer<'a> {
    /// A diagnostic without a line is the end of a sentence about this value.
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Diagnostic> {
        seed.deserialize(self.clone()).map_err(|diagnostic| match diagnostic.line {
            Some(_) => diagnostic,
            None if self.path.is_empty() => {
                Diagnostic::at(self.line, format!("the file {diagnostic}"))
            }
            None => Diagnostic::at(self.line, format!("`{}` {diagnostic}", self.path)),
        })
    }

    fn child(&self, key: &Node, node: &'a Node) -> Self {
        let name = shown(key.text().unwrap_or_default());
        let separator = if self.path.is_empty() { "" } else { "." };
        let line = if matches!(node.value, Value::Scalar(_)) { node.line } else { key.line };
        Self { node, line, path: format!("{}{separator}{}", self.path, name.trim_matches('`')) }
    }

    fn shape(&self) -> Shape {
        match self.node.value {
            Value::Empty(_) | Value::Scalar(_) => SCALAR,
            Value::List(_) => LIST,
            Value::Map(_) => MAP,
        }
    }

    fn wrong_shape(&self, wanted: &[&str]) -> Diagnostic {
        let allowed = SHAPES.iter().filter(|shape| wanted.contains(&shape.variant));
        let allowed: Vec<&str> = allowed.map(|shape| shape.words).collect();
        Diagnostic::new(format!("must be {}, not {}", allowed.join(" or "), self.shape().words))
    }

    fn text(&self) -> Result<&'a str, Diagnostic> {
        self.node.text().ok_or_else(|| self.wrong_shape(&["Scalar"]))
    }

    fn entries(&self) -> Result<&'a [(Node, Node)], Diagnostic> {
        match &self.node.value {
            Value::Map(entries) => Ok(entries),
            Value::Empty(_) => Ok(&[]),
            _ => Err(self.wrong_shape(&["Map"])),
        }
    }

    fn unknown_key(&self, key: &Node, known: &[&str]) -> Diagnostic {
        let name = key.text().unwrap_or_default();
        let place = if self.path.is_empty() { "".into() } else { format!(" in `{}`", self.path) };
        let hint = if name.starts_with("t=") {
            " (inside `{ }`, a password hash needs quotes)".into()
        } else if name.contains(':') {
            " (a space must follow the colon)".into()
        } else {
            suggestion(name, known.iter().copied())
        };
        Diagnostic::at(key.line, format!("unknown key {}{place}{hint}", shown(name)))
    }
}

impl de::Error for Diagnostic {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause.to_string())
    }

    fn missing_field(key: &'static str) -> Self {
        let hint = match key {
            "auth" => ": list `users` under it, or write `auth: none`",
            "role" => ": caller, viewer, deployer or admin",
            _ => "",
        };
        Self::new(format!("needs `{key}`{hint}"))
    }
}

impl<'de> IntoDeserializer<'de, Diagnostic> for NodeDeserializer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for NodeDeserializer<'_> {
    type Error = Diagnostic;

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        visitor
            .visit_u64(self.text()?.parse().map_err(|_| Diagnostic::new("must be a whole number"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(Diagnostic::new("must be true or false")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        if self.node.is_empty() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        let items: &[Node] = match &self.node.value {
            Value::List(items) => items,
            Value::Empty(_) => &[],
            _ => return Err(self.wrong_shape(&["List"])),
        };
        // Counted from 1, as unnamed routes are.
        visitor.visit_seq(ChildAccess((1..).zip(items).map(|(number, node)| NodeDeserializer {
            node,
            line: node.line,
            path: format!("{}#{number}", self.path),
        })))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        let entries = self.entries()?.iter();
        let flat = entries.flat_map(|(key, value)| [self.child(key, key), self.child(key, value)]);
        visitor.visit_map(ChildAccess(flat))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        if name == "Located" {
            let number = Node::new(self.line, Value::Scalar(self.line.to_string()));
            let line = NodeDeserializer { node: &number, line: self.line, path: String::new() };
            return visitor.visit_seq(SeqDeserializer::new([line, self].into_iter()));
        }
        let mut keys = self.entries()?.iter().map(|(key, _)| key);
        match keys.find(|key| !key.text().is_some_and(|name| fields.contains(&name))) {
            Some(key) => Err(self.unknown_key(key, fields)),
            None => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        if SHAPES.iter().any(|shape| variants.contains(&shape.variant)) {
            let is_empty_list = self.node.is_empty() && variants.contains(&"List");
            let shape = if is_empty_list { "List" } else { self.shape().variant };
            if !variants.contains(&shape) {
                return Err(self.wrong_shape(variants));
            }
            let choice = MapDeserializer::new(iter::once((shape, self)));
            return visitor.visit_enum(MapAccessDeserializer::new(choice));
        }
        let word = self.text()?;
        match variants.iter().find(|variant| variant.eq_ignore_ascii_case(word)) {
            Some(variant) => visitor.visit_enum((*variant).into_deserializer()),
            None => {
                let hint = suggestion(word, variants.iter().copied());
                let word = if word.is_empty() { "empty".into() } else { shown(word) };
                Err(Diagnostic::new(format!("cannot be {word}{hint}")))
            }
        }
    }
}

/// The items of a list, or the keys and values of a map in turn.
struct ChildAccess<I>(I);

impl<'de, 'a, I: Iterator<Item = NodeDeserializer<'a>>> SeqAccess<'de> for ChildAccess<I> {
    type Error = Diagnostic;

    fn next_element_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Diagnostic>
    where
        S: DeserializeSeed<'de>,
    {
        self.0.next().map(|child| child.read(seed)).transpose()
    }
}

impl<'de, 'a, I: Iterator<Item = NodeDeserializer<'a>>> MapAccess<'de> for ChildAccess<I> {
    type Error = Diagnostic;

    fn next_key_seed<S>(&mut self, seed: S) -> Result<Option<S::Value>, Diagnostic>
    where
        S: DeserializeSeed<'de>,
    {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, Diagnostic> {
        self.next_element_seed(seed)?.ok_or_else(|| Diagnostic::new("has a key without a value"))
    }
}
