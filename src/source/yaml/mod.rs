//! YAML as the routing file means it: every scalar is the text that was typed, and has a line.

mod deserializer;
mod limits;
mod located;
mod syntax;
mod tree;

pub use deserializer::read;
pub use located::{Entries, Located, Text};
pub use tree::{Node, Value, documents};
