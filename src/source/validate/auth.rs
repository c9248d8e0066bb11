//! The `auth` section.

use std::collections::HashSet;
use std::sync::Arc;

use argon2::{Algorithm, Params, PasswordHash, Version};

use super::names::{distinct, namespace, non_empty};
use super::parse_url;
use super::validator::Validator;
use crate::config::{Auth, Oidc, Password, Secret, User, Users};
use crate::source::error::{Diagnostic, shown, suggestion};
use crate::source::format;
use crate::source::yaml::{Located, Text};

const MAX_NAME_BYTES: usize = 128;
const MAX_HASH_KIB: u32 = 256 << 10;
const MAX_HASH_PASSES: u32 = 16;

pub(super) fn validate(
    given: &Located<format::RawAuth>,
    validator: &mut Validator,
) -> Result<Auth, Diagnostic> {
    let logins = match &given.value {
        format::RawAuth::Scalar(word) if word.eq_ignore_ascii_case("none") => {
            validator
                .warn(|| given.diagnostic("`auth: none` makes everyone who can connect an admin"));
            return Ok(Auth::None);
        }
        format::RawAuth::Map(logins) if !logins.users.is_empty() => logins,
        _ => {
            return Err(
                given.diagnostic("`auth` needs at least one of `users`, or the word `none`")
            );
        }
    };
    let mut users = Users::new();
    for (name, keys) in logins.users.iter() {
        let user = user(name, keys, validator)?;
        users.insert(user.name.clone(), Arc::new(user));
    }
    let oidc = logins.oidc.as_ref().map(|keys| oidc(keys, &users)).transpose()?;

    let mapped: HashSet<&str> =
        oidc.iter().flat_map(|oidc| &oidc.users).map(|(_, user)| &**user).collect();
    let has_token = |name: &str| oidc.is_some() && (mapped.is_empty() || mapped.contains(name));
    for (name, keys) in logins.users.iter() {
        if keys.password_file.is_none() && keys.password_hash.is_none() && !has_token(name) {
            return Err(name.diagnostic(format!(
                "user {} cannot log in: give `password_file` or `password_hash`, \
                 or map a token to it in `oidc.users`",
                shown(name)
            )));
        }
    }
    Ok(Auth::Users { users, oidc })
}

fn user(
    name: &Text,
    keys: &format::RawUser,
    validator: &mut Validator,
) -> Result<User, Diagnostic> {
    let is_odd = |letter: char| letter == ':' || letter.is_whitespace() || letter.is_control();
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(is_odd) {
        return Err(name.diagnostic(format!(
            "{} is no user name: use up to {MAX_NAME_BYTES} bytes, without colons or spaces",
            shown(name)
        )));
    }
    let password = match (&keys.password_file, &keys.password_hash) {
        (None, None) => None,
        (Some(file), None) => Some(Password::Plain(validator.files.secret("password_file", file)?)),
        (None, Some(hash)) => Some(Password::Hash(password_hash(hash)?)),
        (Some(_), Some(hash)) => {
            let user = shown(name);
            return Err(hash.diagnostic(format!(
                "user {user} has both `password_file` and `password_hash`; keep one"
            )));
        }
    };
    let namespaces =
        keys.namespaces.as_ref().map(|names| distinct(non_empty("namespaces", names)?, namespace));
    let backends = keys
        .backends
        .as_ref()
        .map(|names| distinct(non_empty("backends", names)?, |name| validator.backend(name)));
    Ok(User {
        name: name.as_str().into(),
        password,
        role: keys.role,
        namespaces: namespaces.transpose()?,
        backends: backends.transpose()?,
    })
}

fn password_hash(text: &Text) -> Result<Secret, Diagnostic> {
    let cost = PasswordHash::new(text.trim())
        .ok()
        .filter(|hash| hash.salt.is_some() && hash.hash.is_some())
        .filter(|hash| Algorithm::new(hash.algorithm.as_str()).is_ok())
        .filter(|hash| hash.version.is_none_or(|version| Version::try_from(version).is_ok()))
        .and_then(|hash| Params::try_from(&hash).ok());
    match cost {
        None => Err(text.diagnostic(
            "`password_hash` is not a whole Argon2 hash; `faas-federated hash-password` makes one",
        )),
        Some(cost) if cost.m_cost() > MAX_HASH_KIB || cost.t_cost() > MAX_HASH_PASSES => Err(text
            .diagnostic(format!(
                "`password_hash` costs too much to check: at most m={MAX_HASH_KIB} and \
                 t={MAX_HASH_PASSES}"
            ))),
        Some(_) => Ok(Secret::new(text.trim())),
    }
}

fn oidc(keys: &format::RawOidc, users: &Users) -> Result<Oidc, Diagnostic> {
    let wrong = |cause: &str| keys.issuer.diagnostic(format!("`oidc.issuer` {cause}"));
    let mut discovery = parse_url(&keys.issuer).map_err(|cause| wrong(&cause))?;
    if !Oidc::may_fetch(&discovery) {
        return Err(wrong("must be an https URL, unless it is on loopback"));
    }
    const WELL_KNOWN: &str = "/.well-known/openid-configuration";
    if discovery.path().ends_with(WELL_KNOWN) {
        return Err(wrong(&format!("must be given without {WELL_KNOWN}")));
    }
    discovery.set_path(&format!("{}{WELL_KNOWN}", discovery.path().trim_end_matches('/')));

    let filled = |key: &str, text: &Text| match text.trim() {
        "" => Err(text.diagnostic(format!("`oidc.{key}` is empty"))),
        text => Ok(text.to_owned()),
    };
    let mapping = match &keys.users {
        Some(given) if given.is_empty() => {
            return Err(
                given.diagnostic("`oidc.users` is empty: map at least one, or remove the key")
            );
        }
        Some(given) => given
            .iter()
            .map(|(value, name)| Ok((value.value.clone(), known_user(name, users)?)))
            .collect::<Result<_, Diagnostic>>()?,
        None => Vec::new(),
    };
    Ok(Oidc {
        issuer: keys.issuer.trim().to_owned(),
        discovery,
        audience: filled("audience", &keys.audience)?,
        claim: keys.claim.as_ref().map_or(Ok("sub".into()), |claim| filled("claim", claim))?,
        users: mapping,
    })
}

fn known_user(name: &Text, users: &Users) -> Result<Arc<str>, Diagnostic> {
    let user = users.get(name.as_str()).ok_or_else(|| unknown_user(name, users))?;
    Ok(user.name.clone())
}

pub(super) fn unknown_user(name: &Text, users: &Users) -> Diagnostic {
    let hint = suggestion(name, users.keys().map(|known| &**known));
    name.diagnostic(format!("unknown user {}{hint}", shown(name)))
}
