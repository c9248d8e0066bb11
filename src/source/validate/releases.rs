//! The `releases` section.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::names::{self, path_segment};
use crate::config::{Release, Shares};
use crate::openfaas::{FunctionId, name};
use crate::source::error::{Diagnostic, shown};
use crate::source::format::{self, Revisions};
use crate::source::yaml::{Entries, Located};

const RESERVED_ALIASES: [&str; 3] = ["current", "dev", "latest"];

pub fn all(
    given: &Entries<format::RawRelease>,
    default_namespace: &Arc<str>,
) -> Result<BTreeMap<FunctionId, Release>, Diagnostic> {
    let mut releases = BTreeMap::new();
    for (key, keys) in given.iter() {
        let (name, namespace) = key.rsplit_once('.').unwrap_or((key, default_namespace));
        if !name::is_part(name) || !name::is_label(namespace) {
            let cause = format!("release {} must be named NAME or NAME.NAMESPACE", shown(key));
            return Err(key.diagnostic(cause));
        }
        let function = FunctionId::new(namespace, name);
        if releases.insert(function.clone(), release(keys, &function)?).is_some() {
            return Err(key.diagnostic(format!("duplicate release `{function}`")));
        }
    }
    Ok(releases)
}

fn release(keys: &format::RawRelease, function: &FunctionId) -> Result<Release, Diagnostic> {
    let current = keys.current.as_ref().map(|given| shares(given, "current", function));
    let mut aliases = BTreeMap::new();
    for (alias, given) in keys.aliases.iter() {
        if RESERVED_ALIASES.iter().any(|reserved| reserved.eq_ignore_ascii_case(alias)) {
            return Err(
                alias.diagnostic(format!("{} is reserved, and cannot be an alias", shown(alias)))
            );
        }
        let alias = path_segment("alias", alias)?;
        let shares = shares(given, &alias, function)?;
        aliases.insert(alias, shares);
    }
    Ok(Release { current: current.transpose()?, aliases })
}

fn shares(
    given: &Located<Revisions>,
    key: &str,
    function: &FunctionId,
) -> Result<Shares, Diagnostic> {
    let shares = match &given.value {
        Revisions::Scalar(revision) => vec![(names::revision(revision)?, 1)],
        Revisions::Map(weights) => weights
            .iter()
            .map(|(revision, weight)| Ok((names::revision(revision)?, weight.0)))
            .collect::<Result<_, Diagnostic>>()?,
    };
    if shares.iter().all(|(_, weight)| *weight == 0) {
        let cause = format!("the weights of `{key}` in release `{function}` are all zero");
        return Err(given.diagnostic(cause));
    }
    Ok(shares)
}
