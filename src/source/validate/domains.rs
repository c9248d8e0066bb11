//! The `domains` section.

use std::collections::BTreeMap;

use http::uri::PathAndQuery;
use url::Host;

use crate::openfaas::name::{is_reference, is_routable};
use crate::openfaas::path::{CallPath, Form, has_dot_segment};
use crate::source::error::{Diagnostic, shown};
use crate::source::yaml::{Entries, Text};

pub fn all(given: &Entries<Text>) -> Result<BTreeMap<String, String>, Diagnostic> {
    let mut domains = BTreeMap::new();
    for (key, path) in given.iter() {
        let host = host(key)?;
        let target = target(path)
            .map_err(|cause| path.diagnostic(format!("the path of domain `{host}` {cause}")))?;
        if domains.insert(host.clone(), target.to_owned()).is_some() {
            return Err(key.diagnostic(format!("duplicate domain `{host}`")));
        }
    }
    Ok(domains)
}

/// As a client sends it: lowercase, and in Punycode.
fn host(key: &Text) -> Result<String, Diagnostic> {
    match Host::parse(key.trim_end_matches('.')) {
        Ok(Host::Domain(name)) if is_routable(&name) => Ok(name),
        Ok(address @ (Host::Ipv4(_) | Host::Ipv6(_))) => Ok(address.to_string()),
        _ => Err(key.diagnostic(format!(
            "domain {} must be a host name, without a scheme, port, path or wildcard",
            shown(key)
        ))),
    }
}

fn target(path: &str) -> Result<&str, &'static str> {
    let path = path.trim().trim_end_matches('/');
    let is_invocation = CallPath::parse(path).is_some_and(|call| match call.form {
        Form::Release(Some(revision)) => is_routable(call.name) && is_reference(revision),
        Form::Release(None) | Form::Function => is_reference(call.name),
    });
    if has_dot_segment(path) {
        Err("cannot have a `.` or `..` segment")
    } else if !is_invocation {
        Err("must invoke a function, as /function/NAME or /release/NAME/REVISION does")
    } else if !path.is_ascii() || !path.parse::<PathAndQuery>().is_ok_and(|uri| uri.path() == path)
    {
        Err("must be percent-encoded, and cannot have a query or a fragment")
    } else {
        Ok(path)
    }
}
