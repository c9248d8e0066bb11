//! An outer federator's marks, as an inner one keeps them: under names that it does not obey, and
//! that only their writer can reach.
//!
//! This is a stored format, which `docs/contributing/formats.md` describes.

use crate::config::short_hash;

use crate::openfaas::name::MARK_PREFIX;

/// How much longer a name gets at each level.
pub const WRAPPING_BYTES: usize = 9;

/// An inner federator also lists a mark's name with this ending, if only some clusters hold it.
pub const PARTIAL: &str = ".partial";

/// `None` unless it is a mark's name, with room for the wrapping.
pub fn wrapped(mark: &str, user: &str) -> Option<String> {
    let name = format!("{}{}", prefix(user), mark.strip_prefix(MARK_PREFIX)?);
    Some(name).filter(|name| crate::openfaas::name::is_routable(name) && !name.contains(".."))
}

/// `None` unless this user wrote it.
pub fn unwrapper(user: &str) -> impl Fn(&str) -> Option<String> + use<> {
    let prefix = prefix(user);
    move |secret| Some(format!("{MARK_PREFIX}{}", secret.strip_prefix(&prefix)?))
}

pub fn is_wrapped(secret: &str) -> bool {
    secret.strip_prefix(MARK_PREFIX).is_some_and(|rest| rest.starts_with('-'))
}

fn prefix(user: &str) -> String {
    format!("{MARK_PREFIX}-{}", short_hash(user.as_bytes(), 4))
}
