//! Names of functions, namespaces and secrets.

use std::fmt;
use std::sync::Arc;

/// A name within a namespace: usually a function's, and sometimes a slot's or a secret's.
///
/// It is shown as `NAME.NAMESPACE`. Making one checks neither part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl FunctionId {
    pub fn new(namespace: impl Into<Arc<str>>, name: impl Into<Arc<str>>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// Another name in the same namespace.
    pub fn sibling(&self, name: impl Into<Arc<str>>) -> Self {
        Self::new(self.namespace.clone(), name)
    }
}

impl fmt::Display for FunctionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.name, self.namespace)
    }
}

pub const MAX_LABEL: usize = 63;
/// faas-netes adds 18 characters to the name of a function with secrets, for their volume.
pub const MAX_WITH_SECRETS: usize = 45;
pub const MAX_NAME: usize = 253;

/// Whether a gateway's routes admit this name. Such a name is safe in a path, a header or a label.
pub fn is_routable(name: &str) -> bool {
    name.len() <= MAX_NAME
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && name.bytes().any(|byte| byte != b'.')
}

/// Whether this text can name a function or a revision to a federator. Unlike a routable name, it
/// may have the one `+` of `TAG+SUFFIX`.
pub fn is_reference(text: &str) -> bool {
    text.len() <= MAX_NAME && text.splitn(2, '+').all(is_routable)
}

/// Whether this name can be either part of `NAME.NAMESPACE`.
pub fn is_part(name: &str) -> bool {
    is_routable(name) && !name.contains('.')
}

/// A lowercase DNS label: a namespace name that every backend accepts.
pub fn is_label(name: &str) -> bool {
    name.len() <= MAX_LABEL && is_label_text(name)
}

/// A function name that every backend accepts. Kubernetes half-makes one that starts with a digit.
pub fn is_portable(name: &str) -> bool {
    is_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase())
}

/// Every mark has the tombstone's prefix, which all releases hide from clients.
pub const MARK_PREFIX: &str = "faas-federated-tombstone";

/// Whether a secret of this name is the federation's, authentic or not.
pub fn is_mark(secret: &str) -> bool {
    secret.get(..MARK_PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(MARK_PREFIX))
}

/// Checks a name that a client gives to a secret. The error ends a sentence about the name.
pub fn check_secret(name: &str) -> Result<(), &'static str> {
    if !is_routable(name) || name.contains("..") {
        Err("is invalid: use letters, digits, `-`, `_` and single dots")
    } else if is_mark(name) {
        Err("is reserved")
    } else {
        Ok(())
    }
}

fn is_label_text(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('-')
        && !name.ends_with('-')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// A user's text, quoted and cut short, for an error message.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 80;
    let start: String = text.chars().take(SHOWN).flat_map(char::escape_debug).collect();
    let more = if text.chars().nth(SHOWN).is_some() { "…" } else { "" };
    format!("`{start}{more}`")
}

/// Names for a message: `east, west`, or `none`.
pub fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<T> = names.into_iter().collect();
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// A number with its noun, as in `1 copy` or `2 copies`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn portable_names_are_labels_that_start_with_a_letter() {
        for name in ["a", "a-1", &"a".repeat(63)] {
            assert!(is_portable(name), "{name}");
        }
        for name in ["", "Echo", "a_b", "a.b", "-a", "a-", "1abc", &"a".repeat(64)] {
            assert!(!is_portable(name), "{name}");
        }
    }

    #[test]
    fn routable_names_cannot_leave_their_path_segment() {
        assert!(is_routable("My_fn.v2"));
        for name in ["", ".", "..", "a/b", "a?b", "a%2f", "a b"] {
            assert!(!is_routable(name), "{name}");
        }
    }
}
