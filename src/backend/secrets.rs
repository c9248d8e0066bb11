//! A backend's secrets. No error repeats a value.

use http::Method;

use super::client::{Accepted, Listed, done_unless, optional, own_name, scoped};
use super::{BackendError, Client};
use crate::model::BackendNamespace;
use crate::openfaas::Secret;
use crate::openfaas::refusal::Refusal;

impl Client {
    /// The names of its secrets. `None` if it has no such thing.
    pub async fn secrets(
        &self,
        at: &BackendNamespace,
    ) -> Result<Option<Listed<Vec<String>>>, BackendError> {
        let listed =
            optional(self.list::<Option<Vec<Secret>>>(scoped("/system/secrets", at)).await)?;
        Ok(listed.map(|Listed { value, knowledge }| Listed {
            value: value.into_iter().flatten().map(|secret| secret.name).collect(),
            knowledge,
        }))
    }

    /// `false` if there is one already, which is then left as it is. faasd overwrites it.
    pub async fn create_secret(
        &self,
        at: &BackendNamespace,
        secret: &Secret,
    ) -> Result<bool, BackendError> {
        done_unless(Refusal::Exists, self.write_secret(Method::POST, at, secret).await)
    }

    /// `false` if there is none. faasd creates it.
    pub async fn update_secret(
        &self,
        at: &BackendNamespace,
        secret: &Secret,
    ) -> Result<bool, BackendError> {
        done_unless(Refusal::NotFound, self.write_secret(Method::PUT, at, secret).await)
    }

    /// Updates or creates it. `is_listed` says which to try first.
    pub async fn put_secret(
        &self,
        at: &BackendNamespace,
        secret: &Secret,
        is_listed: bool,
    ) -> Result<(), BackendError> {
        if is_listed && self.update_secret(at, secret).await? {
            return Ok(());
        }
        if self.create_secret(at, secret).await? {
            return Ok(());
        }
        if !is_listed && self.update_secret(at, secret).await? {
            return Ok(());
        }
        Err(BackendError::NoReadBack)
    }

    /// `false` if there is none.
    pub async fn delete_secret(
        &self,
        at: &BackendNamespace,
        name: &str,
    ) -> Result<bool, BackendError> {
        let secret = Secret { name: name.to_owned(), ..Secret::default() };
        match self.write_secret(Method::DELETE, at, &secret).await {
            // faasd answers 500 for a secret that is not there.
            Err(BackendError::Refused { text, .. }) if text.contains("no such file") => Ok(false),
            result => done_unless(Refusal::NotFound, result),
        }
    }

    async fn write_secret(
        &self,
        method: Method,
        at: &BackendNamespace,
        secret: &Secret,
    ) -> Result<Accepted, BackendError> {
        let body = Secret { namespace: own_name(at), ..secret.clone() };
        let result = self.write(method, scoped("/system/secrets", at), &body).await;
        result.map_err(|error| error.without([&*secret.value, &*secret.raw_value]))
    }
}
