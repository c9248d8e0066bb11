//! The names, and lists and maps of them, that several sections take.

use std::collections::HashSet;
use std::sync::Arc;

use crate::openfaas::{TextMap, name};
use crate::source::error::{Diagnostic, shown};
use crate::source::format::Names;
use crate::source::yaml::{Entries, Located, Text};

const MAX_PATTERN_BYTES: usize = 256;

pub fn pattern(text: &Text) -> Result<&str, Diagnostic> {
    match text.len() {
        ..=MAX_PATTERN_BYTES => Ok(text),
        _ => Err(text.diagnostic(format!("a pattern may have {MAX_PATTERN_BYTES} bytes at most"))),
    }
}

/// A name that goes into a URL as it is.
pub fn path_segment(kind: &str, text: &Text) -> Result<String, Diagnostic> {
    if name::is_routable(text) {
        return Ok(text.value.clone());
    }
    Err(text.diagnostic(format!(
        "{} is no {kind} name: use letters, digits, dots, dashes and underscores",
        shown(text)
    )))
}

pub fn namespace(name: &Text) -> Result<Arc<str>, Diagnostic> {
    if name::is_label(name) {
        return Ok(name.as_str().into());
    }
    Err(name.diagnostic(format!(
        "{} is no namespace name: use up to 63 of a-z, 0-9 and inner dashes",
        shown(name)
    )))
}

pub fn annotation_name(name: &Text) -> Result<String, Diagnostic> {
    if name.is_empty() || name.contains(char::is_whitespace) {
        return Err(name.diagnostic(format!("{} is no annotation name", shown(name))));
    }
    Ok(name.value.clone())
}

pub fn text_map(entries: &Entries<Text>) -> TextMap {
    entries.iter().map(|(key, text)| (key.value.clone(), text.value.clone())).collect()
}

pub fn listed(names: Option<&Names>) -> &[Text] {
    names.map_or(&[], Names::as_slice)
}

/// For a key that means "any" when it is left out, so that an empty list is likely a mistake.
pub fn non_empty<'a>(key: &str, names: &'a Located<Names>) -> Result<&'a [Text], Diagnostic> {
    match names.as_slice() {
        [] => {
            Err(names.diagnostic(format!("`{key}` is empty: name at least one, or remove the key")))
        }
        names => Ok(names),
    }
}

/// Checks each name, and drops repeats.
pub fn distinct<T: Clone + Eq + std::hash::Hash>(
    names: &[Text],
    check: impl Fn(&Text) -> Result<T, Diagnostic>,
) -> Result<Vec<T>, Diagnostic> {
    let mut checked = names.iter().map(check).collect::<Result<Vec<T>, _>>()?;
    let mut seen = HashSet::new();
    checked.retain(|name| seen.insert(name.clone()));
    Ok(checked)
}

/// A tag, a range, an alias or `TAG+SUFFIX`.
pub fn revision(text: &Text) -> Result<String, Diagnostic> {
    if name::is_reference(text) { Ok(text.value.clone()) } else { path_segment("revision", text) }
}
