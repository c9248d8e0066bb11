//! The `backends` section.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use http::HeaderName;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, UPGRADE};
use url::Url;

use super::calls::token as header_name;
use super::names::{listed, namespace, text_map};
use super::validator::Validator;
use crate::config::{BackendConfig, BackendName, Credentials, Namespaces, Overrides, Secret, Tls};
use crate::openfaas::header::is_of_the_federation;
use crate::openfaas::name::{self, MAX_NAME};
use crate::source::error::{Diagnostic, shown};
use crate::source::files::{NamedFiles, unusable};
use crate::source::yaml::{Entries, Located, Text};
use crate::source::{format, tls};

const MAX_BACKENDS: usize = 1000;

pub(super) fn all(
    given: &Located<Entries<format::RawBackend>>,
    validator: &mut Validator,
) -> Result<Vec<Arc<BackendConfig>>, Diagnostic> {
    if given.is_empty() {
        return Err(given.diagnostic("`backends` is empty: name at least one, with its `url`"));
    }
    if given.len() > MAX_BACKENDS {
        return Err(given.diagnostic(format!("there are more than {MAX_BACKENDS} backends")));
    }
    let mut backends = Vec::new();
    let mut by_url = HashMap::new();
    for (key, keys) in given.iter() {
        let name = backend_name(key)?;
        if validator.backends.insert(name.clone(), text_map(&keys.labels)).is_some() {
            return Err(key.diagnostic(format!("duplicate backend `{name}`: names ignore case")));
        }
        let backend = backend(name.clone(), keys, &mut validator.files)?;
        if let Some(first) = by_url.insert(backend.url.clone(), name.clone())
            && backend.namespaces == Namespaces::Listed
        {
            validator
                .warn(|| keys.url.diagnostic(format!("`{name}` has the same URL as `{first}`")));
        }
        backends.push(Arc::new(backend));
    }
    Ok(backends)
}

fn backend_name(key: &Text) -> Result<BackendName, Diagnostic> {
    if name::is_routable(key) {
        return Ok(key.to_ascii_lowercase().into());
    }
    Err(key.diagnostic(format!(
        "{} is no backend name: use up to {MAX_NAME} letters, digits, dots, dashes and underscores",
        shown(key)
    )))
}

fn backend(
    name: BackendName,
    keys: &format::RawBackend,
    files: &mut NamedFiles,
) -> Result<BackendConfig, Diagnostic> {
    let url = parse_url(&keys.url)
        .map_err(|cause| keys.url.diagnostic(format!("the URL of backend `{name}` {cause}")))?;
    let tls = match (&keys.tls, url.scheme()) {
        (Some(given), "https") => Some(tls::read(given, files)?),
        (None, "https") => Some(Tls { authority: None, identity: None }),
        (Some(given), _) if given.ca_file.is_some() || given.cert_file.is_some() => {
            return Err(given.diagnostic(format!("backend `{name}` has `tls`, but no https URL")));
        }
        _ => None,
    };
    Ok(BackendConfig {
        name,
        url,
        credentials: keys.auth.as_ref().map_or(Ok(None), |auth| credentials(auth, files))?,
        tls,
        proxy: keys.proxy.as_ref().map(proxy).transpose()?,
        allows_http2: keys.http2.unwrap_or(true),
        removed_headers: listed(keys.remove_headers.as_ref())
            .iter()
            .map(removable)
            .collect::<Result<_, _>>()?,
        labels: text_map(&keys.labels),
        max_inflight: keys.max_inflight.map(|count| count.0),
        max_functions: keys.max_functions.map(|count| count.0),
        max_memory: keys.max_memory.map(|bytes| bytes.0),
        max_function_memory: keys.max_function_memory.map(|bytes| bytes.0),
        drain: keys.drain.unwrap_or(false),
        takes_secrets: keys.secrets.unwrap_or(true),
        namespaces: keys.namespaces.as_ref().map_or(Ok(Namespaces::Listed), namespaces)?,
        overrides: keys.overrides.as_ref().map(overrides).transpose()?.unwrap_or_default(),
    })
}

fn proxy(given: &Text) -> Result<Url, Diagnostic> {
    match parse_url(given) {
        Ok(url) if url.scheme() == "http" && url.path() == "/" => Ok(url),
        _ => Err(given.diagnostic("`proxy` must read http://HOST:PORT, without credentials")),
    }
}

fn removable(name: &Text) -> Result<HeaderName, Diagnostic> {
    let header = header_name("header", name)?;
    let is_needed =
        [HOST, CONTENT_LENGTH, TRANSFER_ENCODING, CONNECTION, UPGRADE].contains(&header);
    if name.contains('*') {
        return Err(name.diagnostic("`remove_headers` takes whole names, and no patterns"));
    } else if is_needed || is_of_the_federation(&header) {
        let cause = format!("`remove_headers` cannot have {}, since calls need it", shown(name));
        return Err(name.diagnostic(cause));
    }
    Ok(header)
}

fn overrides(given: &format::RawOverrides) -> Result<Overrides, Diagnostic> {
    for (section, entries) in
        [("env", &given.env), ("labels", &given.labels), ("images", &given.images)]
    {
        let is_odd = |letter: char| letter.is_whitespace() || letter == '=' || letter == '@';
        if let Some((key, _)) =
            entries.iter().find(|(key, _)| key.is_empty() || key.contains(is_odd))
        {
            return Err(key.diagnostic(format!(
                "the key {} in `overrides.{section}` is empty, or has a space, `=` or `@`",
                shown(key)
            )));
        }
    }
    if let Some((prefix, _)) = given
        .images
        .iter()
        .find(|(from, to)| from.ends_with('/') && !to.is_empty() && !to.ends_with(['/', '-', '_']))
    {
        let cause = format!(
            "{} ends in `/`, so what replaces it in `overrides.images` must too",
            shown(prefix)
        );
        return Err(prefix.diagnostic(cause));
    }
    Ok(Overrides {
        env: text_map(&given.env),
        labels: text_map(&given.labels),
        images: text_map(&given.images),
    })
}

/// A base URL, whose path prefix has no trailing slash. The error ends a sentence about the URL,
/// and does not repeat it, since it may hold a password.
pub fn parse_url(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref() {
        Some("http" | "https") => {}
        Some(_) => return Err("must start with http:// or https://".into()),
        None => return Err("has no scheme: start it with http:// or https://".into()),
    }
    // Looked for in the text: a `/` or `#` in a password would hide it from the parser.
    if text.contains('@') {
        return Err("holds credentials; those belong in files that `auth` names".into());
    }
    if text.contains(['$', '{']) {
        return Err("holds a variable, but variables are not expanded".into());
    }
    if text.contains(char::is_whitespace) {
        return Err("holds a space".into());
    }
    let mut url = Url::parse(text).map_err(|error| format!("is not valid: {error}"))?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err("cannot have a query or a fragment".into());
    }
    let prefix = url.path().trim_end_matches('/').to_owned();
    url.set_path(&prefix);
    Ok(url)
}

fn credentials(
    auth: &Located<format::BackendAuth>,
    files: &mut NamedFiles,
) -> Result<Option<Credentials>, Diagnostic> {
    match (&auth.username, &auth.password_file, &auth.token_file, &auth.id_token_file) {
        (None, None, None, None) => Ok(None),
        (Some(name), ..) if name.is_empty() || name.contains(':') => {
            Err(name.diagnostic("`username` cannot be empty or hold a colon"))
        }
        (username, Some(file), None, None) => Ok(Some(Credentials::Basic {
            username: username.as_ref().map_or("admin", |name| name.as_str()).to_owned(),
            password: files.secret("password_file", file)?,
        })),
        (None, None, Some(file), None) => {
            Ok(Some(Credentials::Token(token("token_file", file, files)?)))
        }
        (None, None, None, Some(file)) => {
            Ok(Some(Credentials::IdToken(token("id_token_file", file, files)?)))
        }
        _ => Err(auth.diagnostic(
            "a backend's `auth` takes either `username` and `password_file`, or `token_file`, \
             or `id_token_file`",
        )),
    }
}

fn token(key: &str, file: &Text, files: &mut NamedFiles) -> Result<Secret, Diagnostic> {
    let token = files.secret(key, file)?;
    if !token.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
        let cause = "a token is printable ASCII without spaces, and without `Bearer`";
        return Err(unusable(key, file, cause));
    }
    Ok(token)
}

fn namespaces(given: &Located<format::RawNamespaces>) -> Result<Namespaces, Diagnostic> {
    let pairs: Vec<(&Text, &Text)> = match &given.value {
        format::RawNamespaces::Scalar(name) => vec![(name, name)],
        format::RawNamespaces::List(names) => names.iter().map(|name| (name, name)).collect(),
        format::RawNamespaces::Map(entries) => entries
            .iter()
            .map(|(public, local)| (public, if local.is_empty() { public } else { local }))
            .collect(),
    };
    if pairs.is_empty() {
        return Err(given.diagnostic("`namespaces` is empty: name at least one, or remove the key"));
    }
    let mut served = BTreeMap::new();
    let mut taken = HashSet::new();
    // `local` is the backend's name for the namespace.
    for (public, local) in pairs {
        let is_new = served.insert(namespace(public)?, namespace(local)?).is_none();
        if is_new && !taken.insert(local.as_str()) {
            return Err(local.diagnostic(format!(
                "two namespaces map to {}; `namespaces` must be one to one",
                shown(local)
            )));
        }
    }
    Ok(Namespaces::Only(served))
}
