//! The `/system/` API of a backend. Namespaces go in both query and body, since providers differ.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::token::AccessToken;
use super::transport::{ControlReply, ControlRequest, Transport, read};
use super::{BackendError, ByteStream, Deadline};
use crate::config::{self, Config, Credentials, Timeouts};
use crate::model::{BackendNamespace, InnerFederation, Knowledge, Platform, Provider};
use crate::openfaas::name::quoted;
use crate::openfaas::refusal::{self, Refusal};
use crate::openfaas::{FunctionStatus, LAMBDA_PROVIDER, Namespace, ScaleRequest};

const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// Makes control requests to one backend, with the settings of one routing file.
///
/// Each reload gives the [`Backend`](super::Backend) a new client, which shares the transport and
/// the access token of the last. Any answer but a 2xx becomes a [`BackendError`].
#[derive(Clone)]
pub struct Client {
    pub config: Arc<config::BackendConfig>,
    pub timeouts: Timeouts,
    /// How often it is probed, which is also the unit of every back-off.
    pub probe_interval: Duration,
    transport: Arc<dyn Transport>,
    access_token: Arc<AccessToken>,
    deadline: Option<Deadline>,
}

/// What a backend lists.
pub struct Listed<T> {
    pub value: T,
    /// Current, or partial if the backend is a federator that cannot see some of its backends.
    pub knowledge: Knowledge,
}

/// A 2xx answer.
pub(super) struct Accepted {
    pub status: u16,
    pub body: Vec<u8>,
    knowledge: Knowledge,
}

impl Client {
    pub fn new(
        settings: Arc<config::BackendConfig>,
        config: &Config,
        transport: Arc<dyn Transport>,
    ) -> Self {
        Self {
            config: settings,
            timeouts: config.timeouts,
            probe_interval: config.sync.probe_interval(),
            transport,
            access_token: Arc::default(),
            deadline: None,
        }
    }

    /// The same client, which sends no write after `deadline`.
    pub fn until(&self, deadline: Option<Deadline>) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub(super) fn with(&self, settings: Arc<config::BackendConfig>, config: &Config) -> Self {
        let access_token = self.access_token.clone();
        Self { access_token, ..Self::new(settings, config, self.transport.clone()) }
    }

    pub(super) fn over(&self, transport: Arc<dyn Transport>) -> Self {
        Self { transport, ..self.clone() }
    }

    /// Any answer below 500 shows that it serves: even a 404, or a page too long to read.
    pub async fn check_health(&self, path: &str, timeout: Duration) -> Result<(), BackendError> {
        match self.get_without_login(path, timeout).await {
            Err(
                BackendError::Refused { status: 0..=499 | 501, .. }
                | BackendError::InvalidResponse(_),
            ) => Ok(()),
            result => result,
        }
    }

    /// For a route outside `/system/`, where the backend's login could reach a function.
    pub(super) async fn get_without_login(
        &self,
        path: &str,
        timeout: Duration,
    ) -> Result<(), BackendError> {
        let request = ControlRequest {
            credentials: None,
            ..self.request(Method::GET, path.to_owned(), None)
        };
        self.exchange(request, timeout, MAX_ERROR_BYTES).await.map(drop)
    }

    pub async fn platform(&self) -> Result<Platform, BackendError> {
        let info: Value = match optional(self.get("/system/info".to_owned()).await) {
            Err(BackendError::Refused { status: 403, .. }) => {
                return Err(BackendError::InfoForbidden);
            }
            result => result?.unwrap_or_default(),
        };
        let has_gateway = info.get("provider").is_some_and(|provider| !provider.is_string());
        let provider = if has_gateway { &info["provider"] } else { &info };
        if has_gateway && provider.is_null() {
            return Err(BackendError::Refused {
                status: 200,
                refusal: Refusal::ProviderDown,
                text: String::new(),
            });
        }
        let name =
            provider["provider"].as_str().filter(|name| crate::openfaas::name::is_routable(name));
        let name = name.unwrap_or("unknown");
        let provider = match name {
            env!("CARGO_PKG_NAME") => Provider::Federator,
            LAMBDA_PROVIDER => Provider::Lambda,
            _ if name.starts_with("faasd") => Provider::Faasd,
            _ if name.contains("operator") => Provider::Operator,
            _ if name.contains("netes") || provider["orchestration"] == "kubernetes" => {
                Provider::Netes
            }
            _ => Provider::Other,
        };
        // In either mode, a federator wakes functions and finds queues.
        let has_gateway = has_gateway || provider == Provider::Federator;
        Ok(Platform { has_gateway, provider, name: name.into() })
    }

    /// What an inner federator says of its own backends. `None` if a gateway stands in front of the
    /// federator, since a gateway does not pass this route on.
    pub async fn federation(&self) -> Result<Option<InnerFederation>, BackendError> {
        optional(self.get("/system/federation/tree".to_owned()).await)
    }

    /// `None` if it has no namespaces.
    pub async fn namespaces(&self) -> Result<Listed<Option<Vec<String>>>, BackendError> {
        let listed =
            optional(self.list::<Option<Vec<String>>>("/system/namespaces".to_owned()).await)?;
        let Listed { value, knowledge } =
            listed.unwrap_or(Listed { value: None, knowledge: Knowledge::Current });
        Ok(Listed { value: value.filter(|names| !names.is_empty()), knowledge })
    }

    /// The listing as it came, so that one which has not changed need not be decoded.
    pub async fn functions(&self, at: &BackendNamespace) -> Result<Listed<Vec<u8>>, BackendError> {
        let Accepted { body, knowledge, .. } =
            self.call(Method::GET, scoped("/system/functions", at), None).await?;
        Ok(Listed { value: body, knowledge })
    }

    /// A function's CPU and memory, if the backend measures them.
    pub async fn usage(
        &self,
        at: &BackendNamespace,
        name: &str,
    ) -> Result<Option<Value>, BackendError> {
        let path = with_query(&format!("/system/function/{name}"), at, "usage=1");
        Ok(self.get::<FunctionStatus>(path).await?.other.remove("usage"))
    }

    pub async fn unscoped_functions(&self) -> Result<(), BackendError> {
        self.call(Method::GET, "/system/functions".to_owned(), None).await.map(drop)
    }

    pub async fn status(
        &self,
        at: &BackendNamespace,
        name: &str,
    ) -> Result<Option<FunctionStatus>, BackendError> {
        let status: Option<FunctionStatus> =
            optional(self.get(scoped(&format!("/system/function/{name}"), at)).await)?;
        // Some providers answer with the name as it was routed.
        Ok(status.map(|status| FunctionStatus { name: name.to_owned(), ..status }))
    }

    pub async fn scale(
        &self,
        at: &BackendNamespace,
        name: &str,
        replicas: u64,
    ) -> Result<(), BackendError> {
        let body =
            ScaleRequest { service_name: name.to_owned(), namespace: own_name(at), replicas };
        self.write(Method::POST, scoped(&format!("/system/scale-function/{name}"), at), &body)
            .await
            .map(drop)
    }

    pub async fn namespace(&self, name: &str) -> Result<Namespace, BackendError> {
        self.get(format!("/system/namespace/{name}")).await
    }

    /// Creates, updates or deletes a namespace.
    pub async fn write_namespace(
        &self,
        method: Method,
        mut namespace: Namespace,
    ) -> Result<(), BackendError> {
        // faasd refuses any write without this label, and faas-netes lists by the annotation.
        namespace.labels.insert("openfaas".to_owned(), "1".to_owned());
        namespace.annotations.insert("openfaas".to_owned(), "1".to_owned());
        let name = if method == Method::POST { "" } else { &namespace.name };
        self.write(method, format!("/system/namespace/{name}"), &namespace).await.map(drop)
    }

    /// Has no deadline: a gateway holds back even the head until there is a line to follow.
    pub async fn logs(
        &self,
        at: &BackendNamespace,
        query: &str,
    ) -> Result<ByteStream, BackendError> {
        let request = self.request(Method::GET, with_query("/system/logs", at, query), None);
        Ok(self.send(request).await?.body)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: String) -> Result<T, BackendError> {
        Ok(self.list(path).await?.value)
    }

    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        path: String,
    ) -> Result<Listed<T>, BackendError> {
        let Accepted { body, knowledge, .. } = self.call(Method::GET, path, None).await?;
        Ok(Listed {
            value: serde_json::from_slice(&body).map_err(BackendError::invalid_json)?,
            knowledge,
        })
    }

    pub(super) async fn write(
        &self,
        method: Method,
        path: String,
        body: &impl Serialize,
    ) -> Result<Accepted, BackendError> {
        self.write_within(self.timeouts.control, method, path, body).await
    }

    pub(super) async fn write_within(
        &self,
        timeout: Duration,
        method: Method,
        path: String,
        body: &impl Serialize,
    ) -> Result<Accepted, BackendError> {
        let body = serde_json::to_vec(body).map_err(BackendError::invalid_json)?;
        if self.deadline.is_some_and(Deadline::has_passed) {
            return Err(BackendError::Expired);
        }
        self.exchange(self.request(method, path, Some(body.into())), timeout, MAX_REPLY_BYTES).await
    }

    async fn call(
        &self,
        method: Method,
        path: String,
        body: Option<Bytes>,
    ) -> Result<Accepted, BackendError> {
        let request = self.request(method, path, body);
        self.exchange(request, self.timeouts.control, MAX_REPLY_BYTES).await
    }

    async fn exchange(
        &self,
        request: ControlRequest,
        timeout: Duration,
        max_bytes: usize,
    ) -> Result<Accepted, BackendError> {
        let exchange = async {
            let ControlReply { status, unreachable, body } = match self.send(request.clone()).await
            {
                // The backend may have closed an idle connection just as we took it.
                Err(BackendError::Broken(_)) if request.method == Method::GET => {
                    self.send(request).await?
                }
                reply => reply?,
            };
            let knowledge = unreachable.map_or(Knowledge::Current, |names| {
                let names = quoted(names.to_str().unwrap_or_default());
                Knowledge::Partial(format!("it cannot see its backends {names}").into())
            });
            match read(body, max_bytes).await? {
                body if body.len() <= max_bytes => Ok(Accepted { status, body, knowledge }),
                _ => Err(BackendError::InvalidResponse(format!(
                    "it is over {} MiB",
                    max_bytes >> 20
                ))),
            }
        };
        tokio::time::timeout(timeout, exchange)
            .await
            .unwrap_or(Err(BackendError::Timeout(timeout, "timeouts.control")))
    }

    /// A token from an exchange may have been revoked, so a refusal of one is worth another.
    async fn send(&self, request: ControlRequest) -> Result<ControlReply, BackendError> {
        let Some(Credentials::IdToken(id_token)) = &request.credentials else {
            return self.send_once(request).await;
        };
        let mut refused = None;
        loop {
            let token = self
                .access_token
                .get(&*self.transport, id_token, refused.as_ref(), self.timeouts.connect)
                .await?;
            let credentials = Some(Credentials::Token(token.clone()));
            match self.send_once(ControlRequest { credentials, ..request.clone() }).await {
                Err(error) if error.refusal() == Some(Refusal::Login) && refused.is_none() => {
                    refused = Some(token)
                }
                result => return result,
            }
        }
    }

    /// Any answer but a 2xx is an error.
    async fn send_once(&self, request: ControlRequest) -> Result<ControlReply, BackendError> {
        let credentials = request.credentials.clone();
        let reply = self.transport.send(request).await?;
        let status = reply.status;
        if (200..300).contains(&status) {
            return Ok(reply);
        }
        let body = read(reply.body, MAX_ERROR_BYTES).await.unwrap_or_default();
        let text = String::from_utf8_lossy(&body).into_owned();
        let credential = credentials.as_ref().map(|credentials| match credentials {
            Credentials::Basic { password: secret, .. }
            | Credentials::Token(secret)
            | Credentials::IdToken(secret) => secret.expose(),
        });
        Err(BackendError::Refused { status, refusal: refusal::read(status, &text), text }
            .without(credential))
    }

    fn request(&self, method: Method, path: String, body: Option<Bytes>) -> ControlRequest {
        let credentials = self.config.credentials.clone();
        ControlRequest {
            method,
            path,
            body,
            content_type: "application/json",
            credentials,
            connect_timeout: self.timeouts.connect,
        }
    }
}

/// A missing route or object is no outage.
pub(super) fn optional<T>(result: Result<T, BackendError>) -> Result<Option<T>, BackendError> {
    match result {
        Err(error) if matches!(error.refusal(), Some(Refusal::NotFound | Refusal::Unsupported)) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// Whether a write was done. `false` if it met this `refusal`, which then counts as no error.
pub(super) fn done_unless(
    refusal: Refusal,
    result: Result<Accepted, BackendError>,
) -> Result<bool, BackendError> {
    match result {
        Err(error) if error.refusal() == Some(refusal) => Ok(false),
        result => result.map(|_| true),
    }
}

/// Names of namespaces are routable, so they need no escaping.
pub(super) fn scoped(path: &str, at: &BackendNamespace) -> String {
    match &at.own_namespace {
        Some(namespace) => format!("{path}?namespace={namespace}"),
        None => path.to_owned(),
    }
}

fn with_query(path: &str, at: &BackendNamespace, query: &str) -> String {
    let separator = if at.own_namespace.is_some() { '&' } else { '?' };
    format!("{}{separator}{query}", scoped(path, at))
}

pub(super) fn own_name(at: &BackendNamespace) -> String {
    at.own_namespace.as_deref().unwrap_or_default().to_owned()
}
