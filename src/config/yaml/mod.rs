//! YAML as the routing file means it: every scalar is the text that was typed, and has a line.

mod cursor;
mod limits;
mod located;
mod syntax;
mod tree;

pub use cursor::read;
pub use located::{Entries, Located, Text};
pub use tree::{Node, Value, documents};
