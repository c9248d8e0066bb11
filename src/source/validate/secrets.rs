//! The `secrets` section.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::names::namespace;
use super::validator::Validator;
use crate::config::FileSecret;
use crate::openfaas::{FunctionId, name};
use crate::source::error::{Diagnostic, shown};
use crate::source::format;
use crate::source::yaml::Located;

const MAX_SECRETS: usize = 1_000;

pub(super) fn all(
    given: &[Located<format::RawSecret>],
    default_namespace: &Arc<str>,

    validator: &mut Validator,
) -> Result<BTreeMap<FunctionId, FileSecret>, Diagnostic> {
    if let Some(excess) = given.get(MAX_SECRETS) {
        return Err(excess.diagnostic(format!("there are more than {MAX_SECRETS} secrets")));
    }
    let mut secrets = BTreeMap::new();
    for keys in given {
        let title = format!("secret {}", shown(&keys.name));
        if let Err(rule) = name::check_secret(&keys.name) {
            return Err(keys.name.diagnostic(format!("the name of the {title} {rule}")));
        }
        let within = keys.namespace.as_ref().map_or(Ok(default_namespace.clone()), namespace)?;
        let id = FunctionId::new(within, keys.name.as_str());
        if secrets.insert(id, secret(keys, validator)?).is_some() {
            return Err(keys.diagnostic(format!("duplicate {title}")));
        }
    }
    Ok(secrets)
}

fn secret(keys: &format::RawSecret, validator: &mut Validator) -> Result<FileSecret, Diagnostic> {
    let (value, saved_millis) = validator.files.secret_value("file", &keys.file)?;
    let mut secret = FileSecret { value, own_values: BTreeMap::new(), saved_millis };
    for (backend, file) in keys.files.iter() {
        let name = validator.backend(backend)?;
        let (value, saved_millis) = validator.files.secret_value("files", file)?;
        if secret.own_values.insert(name.clone(), value).is_some() {
            return Err(
                backend.diagnostic(format!("duplicate file for `{name}`: names ignore case"))
            );
        }
        secret.saved_millis = secret.saved_millis.max(saved_millis);
    }
    Ok(secret)
}
