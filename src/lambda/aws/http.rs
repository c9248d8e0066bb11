//! The connections to Lambda.
//!
//! The SDK's own client speaks HTTP/2, and puts every request on one connection. Lambda allows that
//! about a hundred streams, and its routine GOAWAY would leave calls in doubt. So each call gets an
//! HTTP/1.1 connection to itself.

use std::time::Duration;

use aws_sdk_lambda::primitives::SdkBody;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A NAT gateway drops a connection that is silent for 350 s, and a call may run for 900 s.
const KEEPALIVE: Duration = Duration::from_secs(30);
/// A call that meets the close of an idle connection is in doubt, so the provider closes first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug)]
struct Http1(reqwest::Client);

pub fn client(tls: rustls::ClientConfig) -> Result<SharedHttpClient, reqwest::Error> {
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .http1_only()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(KEEPALIVE)
        .pool_idle_timeout(IDLE_TIMEOUT);
    let connector = SharedHttpConnector::new(Http1(client.build()?));
    Ok(http_client_fn(move |_, _| connector.clone()))
}

impl HttpConnector for Http1 {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.0.clone();
        HttpConnectorFuture::new(async move {
            exchange(&client, request).await.map_err(ConnectorError::io)
        })
    }
}

async fn exchange(
    client: &reqwest::Client,
    request: HttpRequest,
) -> Result<HttpResponse, axum::BoxError> {
    let request = request.try_into_http1x()?.map(reqwest::Body::wrap);
    let answer = client.execute(request.try_into()?).await?;
    let (status, headers) = (answer.status(), answer.headers().clone());
    let mut response = http::Response::new(SdkBody::from(answer.bytes().await?));
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response.try_into()?)
}
