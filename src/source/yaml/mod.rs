//! YAML as the routing file means it: every scalar is the text that was typed, and has a line.
//!
//! | File | Job |
//! |---|---|
//! | `tree` | Has serde-saphyr parse the text into a tree of [`Node`]s, within the `limits` |
//! | `syntax` | Words the parser's errors, without quoting the file |
//! | `deserializer` | Reads the types of `format` from that tree |
//! | `located` | [`Located`], a value with its line, and [`Entries`], a map in the file's order |
//!
//! # Why there is a second deserializer
//!
//! Every line here comes from serde-saphyr's `Spanned`. But if serde-saphyr read the types of
//! `format` directly, errors would lose their line or their suggestion:
//!
//! - Several keys take a value of more than one shape. For example, `auth` is a word or a map, and
//!   `backends` in a route is a name or a list. To serde those are untagged enums. serde buffers
//!   their content, so every `Spanned` inside has line 0, as serde-saphyr documents. An error
//!   inside becomes "data did not match any variant", so a misspelt key anywhere under `auth`
//!   would lose both its line and its "did you mean".
//! - The buffer also holds an unquoted `1.10` as the number 1.1, which is another revision.
//! - serde's errors quote the value that they refuse, which may be a pasted password.
//!
//! The tree has two more uses. `format` takes out the `x-` keys and checks `version` before it
//! reads the rest. And a `FederationRoute` arrives as JSON, which becomes the same tree and so gets
//! the same messages.

mod deserializer;
mod limits;
mod located;
mod syntax;
mod tree;

pub use deserializer::read;
pub use located::{Entries, Located, Text};
pub use tree::{Node, Value, documents, foreign_documents};
