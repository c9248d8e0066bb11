//! Makes each backend's request. The most specific value wins: `KEY@BACKEND`, then the backend's
//! `overrides`, then the plain key.

use std::collections::BTreeSet;

use super::AdmitError;
use crate::config::{BackendConfig, Config, Overrides, User, short_hash};
use crate::model::stamp::Overridden;
use crate::model::{Instance, Stamp};
use crate::openfaas::name::{listed, quoted};
use crate::openfaas::{Deployment, TextMap};
use crate::policy::annotations::split_path;

const DIGEST_BYTES: usize = 8;

/// What one backend is sent.
pub struct BackendRequest {
    pub request: Deployment,
    /// What its stamp records of the difference.
    pub overridden: Overridden,
    /// The same in words, without the environment's values.
    pub differences: Vec<String>,
}

impl BackendRequest {
    pub fn unchanged(deployed: &Deployment) -> Self {
        let overridden = Overridden { image: deployed.image.clone(), ..Overridden::default() };
        Self { request: deployed.clone(), overridden, differences: Vec::new() }
    }
}

/// Every `KEY@BACKEND` must have a key, and name a backend that the user has.
pub fn check(config: &Config, user: &User, request: &Deployment) -> Result<(), AdmitError> {
    let mut seen = BTreeSet::new();
    let env_keys = request.env_vars.keys().map(|key| ("env", key));
    let label_keys = request.labels.keys().map(|key| ("label", key));
    for (field, key) in env_keys.chain(label_keys) {
        if key.is_empty() {
            return Err(AdmitError::BadKey(quoted(key), "is empty"));
        }
        let Some((plain, backend)) = split(key) else { continue };
        if plain.is_empty() || plain.contains(char::is_whitespace) {
            return Err(AdmitError::BadKey(quoted(key), "has no key, or a space, before its `@`"));
        } else if !seen.insert((field, plain, backend.to_ascii_lowercase())) {
            return Err(AdmitError::BadKey(
                quoted(key),
                "is given twice: backends' names ignore case",
            ));
        }
        let named = config.backend(split_path(backend).0);
        if !named.is_some_and(|backend| user.has_backend(&backend.name)) {
            let names = config.backends.iter().map(|backend| &backend.name);
            let choices = listed(names.filter(|name| user.has_backend(name)));
            return Err(AdmitError::UnknownSuffix { key: quoted(key), choices });
        }
    }
    Ok(())
}

/// `None` if the backend is sent the request as it is.
pub fn for_backend(deployed: &Deployment, backend: &BackendConfig) -> Option<BackendRequest> {
    let overrides = &backend.overrides;
    let digest = digest_of(overrides, &deployed.image);
    let mut keys = deployed.env_vars.keys().chain(deployed.labels.keys());
    let has_suffixed_keys = keys.any(|key| split(key).is_some());
    if digest.is_empty() && !has_suffixed_keys {
        return None;
    }
    let request = Deployment {
        image: image(overrides, &deployed.image).unwrap_or_else(|| deployed.image.clone()),
        env_vars: merged(&deployed.env_vars, &overrides.env, &backend.name),
        labels: merged(&deployed.labels, &overrides.labels, &backend.name),
        ..deployed.clone()
    };
    let mut differences = Vec::new();
    if request.image != deployed.image {
        differences.push(format!("image {}", request.image));
    }
    // A key that is set for this backend counts even if its value equals the plain key's.
    // Otherwise the list would tell that two values are equal.
    let env = merged(&suffixed(&deployed.env_vars), &overrides.env, &backend.name);
    differences.extend(env.keys().map(|key| format!("env {key}")));
    let mut overridden =
        Overridden { digest, image: deployed.image.clone(), ..Overridden::default() };
    if has_suffixed_keys {
        overridden.backend = backend.name.to_string();
    }
    for (key, value) in &request.labels {
        let as_deployed = deployed.labels.get(key);
        if as_deployed != Some(value) {
            differences.push(format!("label {key}={value}"));
            overridden.labels.insert(key.clone(), as_deployed.cloned());
        }
    }
    Some(BackendRequest { request, overridden, differences })
}

/// Whether a copy was written under other `overrides` than its backend has now.
pub fn are_outdated(stamp: &Stamp, backend: &BackendConfig) -> bool {
    if backend.overrides == Overrides::default() {
        return !stamp.overrides_digest().is_empty();
    }
    let image = stamp.deployed_image().unwrap_or_default();
    stamp.overrides_digest() != digest_of(&backend.overrides, &image)
}

/// The labels that a copy was sent. A sealed request is believed over the backend's word.
pub fn labels_of(config: &Config, instance: &Instance) -> TextMap {
    let sealed = instance.stamp().and_then(|stamp| stamp.deployment());
    match sealed.zip(config.backend(instance.backend())) {
        Some((request, backend)) => {
            merged(&request.labels, &backend.overrides.labels, &backend.name)
        }
        None => instance.status().labels,
    }
}

/// The key and the backend of `KEY@BACKEND`.
pub fn split(key: &str) -> Option<(&str, &str)> {
    key.split_once('@')
}

/// The keys that other backends have values for, and this one has not.
pub fn only_elsewhere<'a>(deployed: &'a Deployment, backend: &BackendConfig) -> BTreeSet<&'a str> {
    let set_here = merged(&suffixed(&deployed.env_vars), &backend.overrides.env, &backend.name);
    let keys = deployed.env_vars.keys().filter_map(|key| Some(split(key)?.0));
    keys.filter(|key| !set_here.contains_key(*key)).collect()
}

/// The image with a prefix replaced, in the image as it was deployed or in its full name. The prefix
/// that leaves the least of it is taken. `None` if no prefix fits.
pub fn image(overrides: &Overrides, deployed: &str) -> Option<String> {
    let full = full_name(deployed);
    let fitting = [deployed, &full].into_iter().flat_map(|name| {
        let prefixes = overrides.images.iter();
        prefixes.filter_map(move |(prefix, replacement)| {
            Some((replacement, name.strip_prefix(prefix)?))
        })
    });
    let (replacement, rest) = fitting.min_by_key(|(_, rest)| rest.len())?;
    Some(format!("{replacement}{rest}"))
}

/// An image that names no registry is Docker Hub's.
fn full_name(image: &str) -> String {
    match image.split_once('/') {
        Some(("docker.io" | "index.docker.io", name)) if name.contains('/') => {
            format!("docker.io/{name}")
        }
        Some(("docker.io" | "index.docker.io", name)) => format!("docker.io/library/{name}"),
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => image.to_owned(),
        Some(_) => format!("docker.io/{image}"),
        None => format!("docker.io/library/{image}"),
    }
}

/// Only the entries of the form `KEY@BACKEND`.
fn suffixed(deployed: &TextMap) -> TextMap {
    deployed.clone().into_iter().filter(|(key, _)| split(key).is_some()).collect()
}

/// The values that one backend gets, under their plain keys.
fn merged(deployed: &TextMap, overrides: &TextMap, backend: &str) -> TextMap {
    let mut values = deployed.clone();
    values.retain(|key, _| split(key).is_none());
    values.extend(overrides.clone());
    for (key, value) in deployed {
        if let Some((plain, suffix)) = split(key)
            && suffix.eq_ignore_ascii_case(backend)
        {
            values.insert(plain.to_owned(), value.clone());
        }
    }
    values
}

/// A stored format. A prefix that does not fit the image is left out, so its edit restarts nothing.
fn digest_of(overrides: &Overrides, deployed_image: &str) -> String {
    let image = image(overrides, deployed_image);
    if overrides.env.is_empty() && overrides.labels.is_empty() && image.is_none() {
        return String::new();
    }
    let json = serde_json::to_vec(&(&overrides.env, &overrides.labels, image)).unwrap_or_default();
    short_hash(&json, DIGEST_BYTES)
}
