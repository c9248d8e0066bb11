//! Invocation paths. The input is one path.

use crate::openfaas::path::{CallPath, Form, has_dot_segment, is_invocation};

pub fn check(input: &[u8]) {
    let path = String::from_utf8_lossy(input);
    parts_make_up_the_path(&path);
    if !has_dot_segment(&path) {
        no_hop_sees_a_dot_segment(path.as_bytes());
    } else {
        let could_be_one = path.contains(['.', '%']);
        assert!(could_be_one, "{path:?} is refused with no cause");
    }
}

fn parts_make_up_the_path(path: &str) {
    let routes = ["/function/", "/async-function/", "/release/", "/async-release/"];
    let parsed = CallPath::parse(path);
    assert_eq!(parsed.is_some(), routes.iter().any(|route| path.starts_with(route)), "{path:?}");
    assert_eq!(parsed.is_some(), is_invocation(path), "{path:?}");
    let Some(CallPath { name, form, is_async, suffix }) = parsed else { return };
    let (route, revision) = match form {
        Form::Function => ("function", None),
        Form::Release(revision) => ("release", revision),
    };
    assert!(!name.contains('/') && !revision.is_some_and(|revision| revision.contains('/')));
    assert!(suffix.is_empty() || suffix.starts_with('/'));
    let prefix = if is_async { "async-" } else { "" };
    let revision = revision.map(|revision| format!("/{revision}")).unwrap_or_default();
    assert_eq!(format!("/{prefix}{route}/{name}{revision}{suffix}"), path);
}

/// Follows the path through a gateway, a provider and a watchdog, each of which decodes it.
fn no_hop_sees_a_dot_segment(path: &[u8]) {
    let mut seen = path.to_vec();
    for _ in 0..=3 {
        let mut segments = seen.split(|byte| matches!(byte, b'/' | b'\\' | b'?' | b'#'));
        assert!(!segments.any(|segment| matches!(segment, b"." | b"..")), "{path:?} leads out");
        seen = percent_encoding::percent_decode(&seen).collect();
    }
}
