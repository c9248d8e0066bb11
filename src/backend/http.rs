//! The transport to real backends.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use data_encoding::BASE64;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{Request, Uri};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tower::util::BoxCloneSyncService;

use super::connect::{Dialer, Offer, withdraw_stalled_writes};
use super::pool::LIFETIME;
use super::transport::{AGENT, Connector, ControlReply, ControlRequest, SENDER, Transport};
use super::{BackendError, connect};
use crate::config::Credentials;
use crate::openfaas::header;
use crate::source::root_cause;

/// Well below the 10 s after which a provider closes an idle connection.
const IDLE: Duration = Duration::from_secs(2);

trait Link: AsyncRead + AsyncWrite + Send + Unpin {}

impl Link for connect::Stream {}

impl Connection for Box<dyn Link> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

type HttpClient = Client<BoxCloneSyncService<Uri, TokioIo<Box<dyn Link>>, io::Error>, Full<Bytes>>;

pub fn over_http() -> Connector {
    Box::new(|dialer| Arc::new(Http { dialer: dialer.clone(), client: Mutex::new(None) }))
}

struct Http {
    dialer: Arc<Dialer>,
    /// Replaced when its lifetime ends: probes would keep a connection to an old address for ever.
    client: Mutex<Option<(HttpClient, Instant)>>,
}

impl Http {
    fn client(&self, connect_timeout: Duration) -> HttpClient {
        let mut current = self.client.lock();
        if let Some((client, _)) = current.as_ref().filter(|(_, born)| born.elapsed() < LIFETIME) {
            return client.clone();
        }
        let dialer = self.dialer.clone();
        let connector = tower::service_fn(move |_: Uri| {
            let dialer = dialer.clone();
            async move {
                let tune = |socket: &TcpStream| withdraw_stalled_writes(socket, connect_timeout);
                let stream = dialer.open(connect_timeout, Offer::Http1, tune).await?;
                Ok(TokioIo::new(Box::new(stream) as Box<dyn Link>))
            }
        });
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE)
            // A write reads up to 33 names at once, beside the listings and its own requests.
            .pool_max_idle_per_host(64)
            .build(BoxCloneSyncService::new(connector));
        *current = Some((client.clone(), Instant::now()));
        client
    }

    fn build(&self, request: ControlRequest) -> http::Result<Request<Full<Bytes>>> {
        let mut builder = Request::builder()
            .method(request.method)
            .uri(format!(
                "{}{}",
                self.dialer.backend.url.as_str().trim_end_matches('/'),
                request.path
            ))
            .header(USER_AGENT, AGENT)
            .header(&header::SENDER, SENDER.as_str());
        if let Some(credentials) = &request.credentials {
            builder = builder.header(AUTHORIZATION, authorization(credentials));
        }
        if request.body.is_some() {
            builder = builder.header(CONTENT_TYPE, request.content_type);
        }
        builder.body(request.body.unwrap_or_default().into())
    }
}

impl Transport for Http {
    fn send(&self, request: ControlRequest) -> BoxFuture<'_, Result<ControlReply, BackendError>> {
        Box::pin(async move {
            let client = self.client(request.connect_timeout);
            let request =
                self.build(request).map_err(|error| BackendError::Connect(error.to_string()))?;
            let response = client.request(request).await.map_err(|error| {
                if error.is_connect() {
                    BackendError::Connect(root_cause(&error))
                } else {
                    BackendError::Broken(root_cause(&error))
                }
            })?;
            let (mut head, body) = response.into_parts();
            let body =
                body.into_data_stream().map_err(|error| BackendError::Broken(root_cause(&error)));
            Ok(ControlReply {
                status: head.status.as_u16(),
                unreachable: head.headers.remove(&header::UNREACHABLE),
                body: body.boxed(),
            })
        })
    }
}

fn authorization(credentials: &Credentials) -> String {
    match credentials {
        Credentials::Basic { username, password } => {
            format!(
                "Basic {}",
                BASE64.encode(format!("{username}:{}", password.expose()).as_bytes())
            )
        }
        Credentials::Token(token) | Credentials::IdToken(token) => {
            format!("Bearer {}", token.expose())
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use tokio::net::TcpListener;

    use super::*;
    use crate::config;
    use crate::source;

    /// A peer that takes no more bytes is as near as loopback comes to one that is cut off.
    #[tokio::test]
    async fn a_write_that_makes_no_progress_is_withdrawn() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let file = format!(
            "auth: none\nbackends: {{a: {{url: 'http://{}'}}}}",
            listener.local_addr().unwrap()
        );
        let http =
            over_http()(&Dialer::new(&source::load_offline(file.as_bytes()).unwrap().backends[0]));
        let sending = http.send(ControlRequest {
            method: http::Method::PUT,
            path: "/system/secrets".to_owned(),
            body: Some(vec![b' '; 2 << 20].into()),
            content_type: "application/json",
            credentials: None,
            connect_timeout: Duration::from_millis(500),
        });
        let result = tokio::time::timeout(config::Timeouts::default().control, sending).await;
        assert!(matches!(result, Ok(Err(BackendError::Broken(_)))));
    }
}
