//! One OpenFaaS installation, as the routing file describes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::HeaderName;
use url::Url;

use super::Secret;
use crate::openfaas::TextMap;

/// A backend's name. It is lowercase, and safe in a header or a metric's label.
pub type BackendName = Arc<str>;

/// The settings of one backend: an entry of `backends`, with the files that it names already read.
#[derive(Clone, Debug, PartialEq)]
pub struct BackendConfig {
    pub name: BackendName,
    /// `http` or `https`, with a host, and without credentials, query or fragment.
    pub url: Url,
    pub credentials: Option<Credentials>,
    /// `None` for an `http` URL.
    pub tls: Option<Tls>,
    /// An HTTP proxy that is asked for a tunnel to the backend.
    pub proxy: Option<Url>,
    /// Whether calls may use HTTP/2, if its TLS offers that.
    pub allows_http2: bool,
    /// The headers that are taken out of each call to it.
    pub removed_headers: Vec<HeaderName>,
    pub labels: TextMap,
    pub max_inflight: Option<u32>,
    pub max_functions: Option<u32>,
    /// In bytes.
    pub max_memory: Option<u64>,
    /// In bytes.
    pub max_function_memory: Option<u64>,
    pub drain: bool,
    pub takes_secrets: bool,
    pub namespaces: Namespaces,
    pub overrides: Overrides,
}

/// What a backend's copies get in place of the values that they were deployed with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    pub env: TextMap,
    pub labels: TextMap,
    /// From the start of an image to what replaces it.
    pub images: TextMap,
}

impl BackendConfig {
    /// Whether the two settings differ at most in how the backend is reached.
    pub fn places_like(&self, other: &Self) -> bool {
        let Self { url, credentials, tls, proxy, allows_http2, removed_headers, .. } =
            other.clone();
        Self { url, credentials, tls, proxy, allows_http2, removed_headers, ..self.clone() }
            == *other
    }

    /// Whether a connection that was made under these settings also serves under `other`.
    pub fn is_reached_like(&self, other: &Self) -> bool {
        self.url == other.url
            && self.tls == other.tls
            && self.proxy == other.proxy
            && self.allows_http2 == other.allows_http2
    }

    /// The backend's name for a public namespace. `None` if it may not serve that namespace.
    pub fn own_namespace<'a>(&'a self, public: &'a str) -> Option<&'a str> {
        match &self.namespaces {
            Namespaces::Listed => Some(public),
            Namespaces::Only(names) => names.get(public).map(AsRef::as_ref),
        }
    }
}

/// How the federator logs in to a backend.
#[derive(Clone, Debug, PartialEq)]
pub enum Credentials {
    Basic {
        username: String,
        password: Secret,
    },
    Token(Secret),
    /// Exchanged at the backend for a token that expires.
    IdToken(Secret),
}

/// How to reach a backend over `https`.
#[derive(Clone, Debug, PartialEq)]
pub struct Tls {
    /// The certificates to trust, in PEM. `None` stands for the system's.
    pub authority: Option<String>,
    pub identity: Option<Identity>,
}

/// What the federator shows a backend under mutual TLS, in PEM.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub chain: String,
    pub key: Secret,
}

/// The public namespaces that a backend serves.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Namespaces {
    /// Every namespace that the backend lists, under the same name.
    #[default]
    Listed,
    /// From the public name to the backend's own, one to one.
    Only(BTreeMap<Arc<str>, Arc<str>>),
}
