//! The paths that invoke a function.

use std::borrow::Cow;

use percent_encoding::percent_decode;

/// An invocation's path, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallPath<'a> {
    /// The name as the caller wrote it, which may end in a revision, a namespace or both.
    pub name: &'a str,
    pub form: Form<'a>,
    pub is_async: bool,
    /// What the function sees: empty, or starting with `/`.
    pub suffix: &'a str,
}

/// Which of the two routes a call's path uses. Each also has an `/async-` spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form<'a> {
    /// `/function/NAME`
    Function,
    /// `/release/NAME/REVISION`, where the revision may be left out.
    Release(Option<&'a str>),
}

impl<'a> CallPath<'a> {
    /// `None` if the path is no invocation.
    pub fn parse(path: &'a str) -> Option<Self> {
        let (route, rest) = first_segment(path)?;
        let (is_async, route) = match route.strip_prefix("async-") {
            Some(route) => (true, route),
            None => (false, route),
        };
        let (name, suffix) = first_segment(rest)?;
        let (form, suffix) = match route {
            "function" => (Form::Function, suffix),
            "release" => match first_segment(suffix) {
                None | Some(("", "")) => (Form::Release(None), suffix),
                Some((revision, suffix)) => (Form::Release(Some(revision)), suffix),
            },
            _ => return None,
        };
        Some(Self { name, form, is_async, suffix })
    }
}

/// Whether [`CallPath::parse`] takes this path.
pub fn is_invocation(path: &str) -> bool {
    let route = path.strip_prefix("/async-").or(path.strip_prefix('/')).unwrap_or_default();
    route.starts_with("function/") || route.starts_with("release/")
}

fn first_segment(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_prefix('/')?;
    Some(path.split_at(path.bytes().position(|byte| byte == b'/').unwrap_or(path.len())))
}

/// The path after repeated decoding. The gateway, the provider and the watchdog may each decode a
/// path once.
pub fn decoded(path: &str) -> Cow<'_, [u8]> {
    const DECODING_HOPS: usize = 4;
    let mut decoded = Cow::Borrowed(path.as_bytes());
    for _ in 0..DECODING_HOPS {
        match Cow::from(percent_decode(&decoded)) {
            Cow::Owned(again) => decoded = Cow::Owned(again),
            Cow::Borrowed(_) => break,
        }
    }
    decoded
}

/// Whether a hop could read `.` or `..` in this path, and so leave the function.
pub fn has_dot_segment(path: &str) -> bool {
    // Most paths need no decoding: a dot that follows a letter or a digit, as in
    // `NAME.NAMESPACE`, cannot start a segment.
    let bytes = path.as_bytes();
    let may_start_segment =
        |at: usize| bytes[at] == b'%' || at == 0 || !bytes[at - 1].is_ascii_alphanumeric();
    if !memchr::memchr2_iter(b'.', b'%', bytes).any(may_start_segment) {
        return false;
    }
    decoded(path)
        .split(|byte| b"/\\?#".contains(byte))
        .any(|segment| matches!(segment, b"." | b".."))
}

/// Whether a gateway that was sent only `suffix`, the path after a function's name, could take it
/// for a call to another function.
pub fn could_be_another_call(suffix: &str) -> bool {
    let decoded = decoded(suffix);
    let mut segments = decoded.split(|byte| *byte == b'/').filter(|segment| !segment.is_empty());
    matches!(segments.next(), Some(b"function" | b"async-function")) && segments.next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_every_form_apart() {
        use Form::{Function, Release};
        for (case, path, name, form, is_async, suffix) in [
            ("a bare name", "/function/a", "a", Function, false, ""),
            ("a suffix", "/function/a.ns/x//y/", "a.ns", Function, false, "/x//y/"),
            ("queued", "/async-function/a/", "a", Function, true, "/"),
            ("no revision", "/release/a", "a", Release(None), false, ""),
            ("only a slash", "/release/a/", "a", Release(None), false, "/"),
            ("an empty revision", "/release/a//x", "a", Release(Some("")), false, "/x"),
            ("every part", "/async-release/a.ns/0.6/x", "a.ns", Release(Some("0.6")), true, "/x"),
        ] {
            let expected = CallPath { name, form, is_async, suffix };
            assert_eq!(CallPath::parse(path), Some(expected), "{case}");
        }
        for path in ["", "/", "/function", "/system/functions", "/functions/a"] {
            assert_eq!(CallPath::parse(path), None, "{path}");
        }
    }

    #[test]
    fn finds_dot_segments_however_they_are_encoded() {
        for path in ["/..", "/a/./b", "/%2e%2E/", "/a%2f..%2fb", "/%252e%252e", "/..%3fq", "/..%5c"]
        {
            assert!(has_dot_segment(path), "{path}");
        }
        for path in ["", "/a.b", "/...", "/.well-known", "/a%2Fb", "/100%"] {
            assert!(!has_dot_segment(path), "{path}");
        }
    }
}
