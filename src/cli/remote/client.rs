//! Calls `/system/federation/`, and puts whatever goes wrong into plain words.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION};
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;

use super::RemoteError;
use super::args::CommonArgs;
use super::file::read_file;
use super::login::FederatorEndpoint;
use super::text::clean;
use crate::backend::read_within;
use crate::config::Tls;
use crate::source::{client_tls, default_client_tls, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);
/// A write may wait out `timeouts.control` several times.
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ANSWER: usize = 64 << 20;
const MAX_MESSAGE: usize = 2000;

/// A command's connection to one federator. It adds the login to each request, follows no
/// redirect, and reads no answer beyond a limit.
pub struct FederatorClient {
    http: reqwest::Client,
    endpoint: FederatorEndpoint,
}

impl FederatorClient {
    pub fn new(common: &CommonArgs) -> Result<Self, RemoteError> {
        let endpoint = FederatorEndpoint::find(common)?;
        let mut http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls(common.tls_ca.as_deref())?)
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("faas-federated/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT);
        if endpoint.is_loopback {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| RemoteError::Tls(root_cause(&error)))?;
        Ok(Self { http, endpoint })
    }

    pub fn gateway(&self) -> &str {
        &self.endpoint.gateway
    }

    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.system(method, &format!("federation/{route}"))
    }

    /// Starts a request for a route under `/system/`, such as one of OpenFaaS's own.
    pub fn system(&self, method: Method, route: &str) -> RequestBuilder {
        let url = format!("{}/system/{route}", self.gateway());
        let request = self.http.request(method, url);
        match &self.endpoint.login {
            Some(login) => request.header(AUTHORIZATION, &login.header),
            None => request,
        }
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, RemoteError> {
        let response = self.send_unread(request).await?;
        serde_json::from_slice(&self.read(response).await?)
            .map_err(|error| self.not_a_federator(&format!("its answer is no report ({error})")))
    }

    /// Sends a request and checks its status, but leaves a good answer's body unread.
    pub async fn send_unread(&self, request: RequestBuilder) -> Result<Response, RemoteError> {
        let response = request.send().await.map_err(|error| self.transport_error(&error))?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.response_error(response).await)
        }
    }

    async fn read(&self, response: Response) -> Result<Vec<u8>, RemoteError> {
        self.read_answer(response, MAX_ANSWER).await
    }

    pub async fn read_answer(
        &self,
        response: Response,
        limit: usize,
    ) -> Result<Vec<u8>, RemoteError> {
        let body = read_within(response, limit).await;
        let too_long = || self.not_a_federator(&format!("its answer is over {} MiB", limit >> 20));
        body.map_err(|error| self.transport_error(&error))?.ok_or_else(too_long)
    }

    async fn response_error(&self, response: Response) -> RemoteError {
        let status = response.status();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let gateway = self.gateway().to_owned();
        if status == StatusCode::UNAUTHORIZED {
            return match &self.endpoint.login {
                Some(login) => {
                    RemoteError::WrongLogin { gateway, login: clean(&login.description) }
                }
                None => RemoteError::NoLogin(gateway),
            };
        }
        if status.is_redirection()
            && let Some(location) = header(LOCATION)
        {
            return self.not_a_federator(&format!("it redirects to {location}"));
        }
        // A federator says 404 about a function, but never about its status.
        if matches!(status.as_u16(), 404 | 405 | 501) && self.lacks_status().await {
            return self.not_a_federator(
                "it has no /system/federation/. If it is a gateway, use the federator's own URL",
            );
        }
        // A proxy's error page is of no use in a terminal.
        let is_text = header(CONTENT_TYPE).is_none_or(|kind| kind.starts_with("text/plain"));
        let body = if is_text { self.read(response).await.unwrap_or_default() } else { Vec::new() };
        let text = match shortened(&String::from_utf8_lossy(&body)) {
            text if text.is_empty() => format!("{gateway} answered {status}"),
            text if status.is_server_error() => format!("{gateway} answered {status}: {text}"),
            text => text,
        };
        RemoteError::ErrorResponse { status, text }
    }

    async fn lacks_status(&self) -> bool {
        let response = self.request(Method::GET, "status").send().await;
        response.is_ok_and(|response| matches!(response.status().as_u16(), 404 | 405 | 501))
    }

    fn not_a_federator(&self, cause: &str) -> RemoteError {
        RemoteError::NotAFederator { gateway: self.gateway().to_owned(), cause: shortened(cause) }
    }

    fn transport_error(&self, error: &reqwest::Error) -> RemoteError {
        let gateway = self.gateway().to_owned();
        let mut cause =
            if error.is_timeout() { "timed out".into() } else { clean(&root_cause(error)) };
        if cause.contains("UnknownIssuer") {
            cause = "its certificate has an unknown issuer: pass that with --tls-ca".into();
        } else if error.is_connect() {
            cause += ". Check that the federator runs there, or give its URL with --gateway";
        }
        if error.is_connect() {
            RemoteError::Unreachable { gateway, cause }
        } else {
            RemoteError::NoAnswer { gateway, cause }
        }
    }
}

fn shortened(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(MAX_MESSAGE)];
    clean(start) + if start.len() < text.len() { "…" } else { "" }
}

fn tls(authorities: Option<&Path>) -> Result<rustls::ClientConfig, RemoteError> {
    let Some(path) = authorities else { return Ok(Arc::unwrap_or_clone(default_client_tls())) };
    let authority = Some(String::from_utf8_lossy(&read_file(path)?).into_owned());
    let client = client_tls(&Tls { authority, identity: None });
    client
        .map(Arc::unwrap_or_clone)
        .map_err(|_| RemoteError::file(path, "holds no PEM certificate, or a damaged one"))
}
