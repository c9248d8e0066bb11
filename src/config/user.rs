//! Who may use the `/system/` API, and for what.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::IntoStaticStr;
use url::{Host, Url};

use super::{BackendName, Secret};

/// The users, by name.
pub type Users = BTreeMap<Arc<str>, Arc<User>>;

/// The `auth` section: who may log in, and how.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a configuration has only one")]
pub enum Auth {
    /// Everyone is [`User::anonymous`].
    None,
    Users {
        users: Users,
        oidc: Option<Oidc>,
    },
}

impl Auth {
    /// Whether the two sections differ at most in how users log in.
    pub fn grants_like(&self, other: &Self) -> bool {
        let grants = |auth: &Self| match auth {
            Self::None => None,
            Self::Users { users, .. } => Some(Vec::from_iter(
                users.values().map(|user| User { password: None, ..User::clone(user) }),
            )),
        };
        grants(self) == grants(other)
    }
    pub fn user(&self, name: &str) -> Option<&Arc<User>> {
        match self {
            Self::None => None,
            Self::Users { users, .. } => users.get(name),
        }
    }
}

/// Someone who may log in. The role says what the user may do, and the namespaces and backends,
/// which are the user's grant, say where.
#[derive(Clone, Debug, PartialEq)]
pub struct User {
    pub name: Arc<str>,
    /// `None` for a user who logs in with a token only.
    pub password: Option<Password>,
    pub role: Role,
    /// `None` grants all. Never empty.
    pub namespaces: Option<Vec<Arc<str>>>,
    /// `None` grants all. Never empty.
    pub backends: Option<Vec<BackendName>>,
}

impl User {
    pub fn anonymous() -> Self {
        Self {
            name: "anonymous".into(),
            password: None,
            role: Role::Admin,
            namespaces: None,
            backends: None,
        }
    }

    pub fn has_namespace(&self, namespace: &str) -> bool {
        grants(self.namespaces.as_deref(), namespace)
    }

    pub fn has_backend(&self, backend: &str) -> bool {
        grants(self.backends.as_deref(), backend)
    }

    pub fn is_unrestricted(&self) -> bool {
        self.namespaces.is_none() && self.backends.is_none()
    }
}

fn grants(granted: Option<&[Arc<str>]>, name: &str) -> bool {
    granted.is_none_or(|names| names.iter().any(|granted| **granted == *name))
}

/// What a user's password is checked against.
#[derive(Clone, Debug, PartialEq)]
pub enum Password {
    Plain(Secret),
    /// An Argon2 hash in PHC form.
    Hash(Secret),
}

/// Each role may do what the ones before it may.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Caller,
    Viewer,
    Deployer,
    Admin,
}

impl Role {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The issuer whose bearer tokens are accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Oidc {
    /// As typed, since a token's `iss` must equal it.
    pub issuer: String,
    pub discovery: Url,
    pub audience: String,
    /// The claim that says who holds the token: a string, or a list of them.
    pub claim: String,
    /// From a value of that claim to a user, in the file's order. The first match wins.
    pub users: Vec<(String, Arc<str>)>,
}

impl Oidc {
    /// Whether signing keys may come from this URL: nobody on the way can replace them.
    pub fn may_fetch(url: &Url) -> bool {
        url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
