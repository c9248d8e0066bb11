//! An HTTP client that sends exactly what it is given: no redirects, retries or tidied paths.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use data_encoding::BASE64;
use futures_util::future::BoxFuture;
use http::header::{AUTHORIZATION, HOST};
use http::{HeaderValue, Request};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ClientConfig;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::body::{self, Body};
use super::{Authority, Raw, Reply, Streaming, in_time};

pub type Broken = Box<dyn Error + Send + Sync>;

pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// The password of every user and backend, by its name.
pub fn password(name: &str) -> String {
    format!("open-sesame-{name}")
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64.encode(format!("{user}:{password}").as_bytes()))
}

/// Where to call, and as whom. The login goes with `/system/` and `/ui` requests only.
#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    tls: Option<ClientConfig>,
    authorization: Option<String>,
    http2: bool,
}

impl Endpoint {
    pub fn at(address: SocketAddr) -> Self {
        Self { address, tls: None, authorization: None, http2: false }
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    pub fn login(&self, user: &str) -> Self {
        self.authorized(&basic(user, &password(user)))
    }

    pub fn authorized(&self, authorization: &str) -> Self {
        Self { authorization: Some(authorization.into()), ..self.clone() }
    }

    pub fn anonymous(&self) -> Self {
        Self { authorization: None, ..self.clone() }
    }

    pub fn trusting(&self, authority: &Authority) -> Self {
        Self { tls: Some(authority.client_config()), ..self.clone() }
    }

    /// By ALPN over TLS, else by prior knowledge.
    pub fn over_http2(&self) -> Self {
        Self { http2: true, ..self.clone() }
    }

    pub fn get(&self, target: &str) -> Call {
        self.request("GET", target)
    }

    pub fn post(&self, target: &str) -> Call {
        self.request("POST", target)
    }

    pub fn put(&self, target: &str) -> Call {
        self.request("PUT", target)
    }

    pub fn delete(&self, target: &str) -> Call {
        self.request("DELETE", target)
    }

    pub fn request(&self, method: &str, target: &str) -> Call {
        let uri = if self.http2 { self.url() + target } else { target.into() };
        let mut request = Request::builder().method(method).uri(uri).body(body::full("")).unwrap();
        if let Some(login) = &self.authorization
            && (target.starts_with("/system/") || target.starts_with("/ui"))
        {
            request.headers_mut().insert(AUTHORIZATION, login.parse().unwrap());
        }
        Call { endpoint: self.clone(), request }
    }

    /// A connection to write bytes on.
    pub async fn raw(&self) -> Raw {
        Raw::new(self.transport().await.expect("a connection"))
    }

    pub async fn transport(&self) -> Result<Box<dyn Transport>, Broken> {
        let tcp = TcpStream::connect(self.address).await?;
        tcp.set_nodelay(true)?;
        let Some(mut tls) = self.tls.clone() else { return Ok(Box::new(tcp)) };
        let protocol: &[u8] = if self.http2 { b"h2" } else { b"http/1.1" };
        tls.alpn_protocols = vec![protocol.to_vec()];
        let connector = TlsConnector::from(Arc::new(tls));
        Ok(Box::new(connector.connect(self.address.ip().into(), tcp).await?))
    }

    /// A connection for several calls. A plain [`Call`] opens one of its own.
    pub async fn connect(&self) -> Result<Connection, Broken> {
        let io = TokioIo::new(self.transport().await?);
        let (sender, driver) = if self.http2 {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), io).await?;
            (Sender::Two(sender), tokio::spawn(connection))
        } else {
            let (sender, connection) = http1::handshake(io).await?;
            (Sender::One(sender), tokio::spawn(connection))
        };
        Ok(Connection { sender, driver: Arc::new(AbortOnDropHandle::new(driver)) })
    }
}

/// A request. Await it for the whole [`Reply`]; drop the future to hang up.
#[must_use]
pub struct Call {
    endpoint: Endpoint,
    request: Request<Body>,
}

impl Call {
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.request.headers_mut().append(name, value.as_bytes().try_into().unwrap());
        self
    }

    /// Uses only this backend's copy.
    pub fn pinned(self, backend: &str) -> Self {
        self.header("x-federation-backend", backend)
    }

    pub fn body(self, bytes: impl Into<Bytes>) -> Self {
        self.streaming(body::full(bytes))
    }

    pub fn json(self, value: impl Serialize) -> Self {
        self.header("content-type", "application/json").body(serde_json::to_vec(&value).unwrap())
    }

    pub fn streaming(mut self, body: Body) -> Self {
        *self.request.body_mut() = body;
        self
    }

    /// Returns as soon as the answer's head arrives.
    pub async fn open(self) -> Streaming {
        let what = self.to_string();
        self.try_open().await.unwrap_or_else(|error| panic!("{what}: {error:?}"))
    }

    pub async fn try_send(self) -> Result<Reply, Broken> {
        self.try_open().await?.finish().await
    }

    /// Runs while the test goes on. Dropping the handle hangs up.
    pub fn spawn(self) -> AbortOnDropHandle<Reply> {
        AbortOnDropHandle::new(tokio::spawn(self.into_future()))
    }

    async fn try_open(self) -> Result<Streaming, Broken> {
        let mut connection = self.endpoint.connect().await?;
        Ok(connection.open(self).await?.owning(connection))
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {:.200}", self.request.method(), self.request.uri().to_string())
    }
}

impl IntoFuture for Call {
    type Output = Reply;
    type IntoFuture = BoxFuture<'static, Reply>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let what = self.to_string();
            self.try_send().await.unwrap_or_else(|error| panic!("{what}: {error:?}"))
        })
    }
}

pub struct Connection {
    sender: Sender,
    driver: Arc<AbortOnDropHandle<hyper::Result<()>>>,
}

enum Sender {
    One(http1::SendRequest<Body>),
    Two(http2::SendRequest<Body>),
}

impl Connection {
    /// Another handle on an HTTP/2 connection, for a request beside this one's.
    pub fn share(&self) -> Self {
        let Sender::Two(sender) = &self.sender else { panic!("it is not HTTP/2") };
        Self { sender: Sender::Two(sender.clone()), driver: self.driver.clone() }
    }
    pub async fn send(&mut self, call: Call) -> Result<Reply, Broken> {
        self.open(call).await?.finish().await
    }

    pub async fn open(&mut self, call: Call) -> Result<Streaming, Broken> {
        let what = call.to_string();
        let Call { endpoint, mut request } = call;
        let exchange = async {
            match &mut self.sender {
                Sender::One(sender) => {
                    let host = HeaderValue::try_from(endpoint.address.to_string()).unwrap();
                    request.headers_mut().entry(HOST).or_insert(host);
                    sender.ready().await?;
                    sender.send_request(request).await
                }
                Sender::Two(sender) => sender.send_request(request).await,
            }
        };
        let response = in_time(&format!("an answer to {what}"), exchange).await?;
        Ok(Streaming::new(what, response))
    }
}
