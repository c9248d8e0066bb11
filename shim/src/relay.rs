//! Sends one request to the watchdog, and reads its whole answer.

use std::error::Error;

use bytes::Bytes;
use http::header::HOST;
use http::{HeaderMap, HeaderValue};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::envelope::{self, Binary, Headers, Reply};

/// The largest body whose Base64 fits into a reply, with 64 KiB left for the headers.
const MAX_ANSWER_BYTES: usize = (envelope::MAX_BYTES - (64 << 10)) / 4 * 3;

pub async fn send(connection: TcpStream, request: envelope::Request) -> Reply {
    let request = match unpacked(request) {
        Ok(request) => request,
        Err(error) => {
            return Reply::NotSent { cause: format!("the request is malformed: {error}") };
        }
    };
    exchange(connection, request).await.unwrap_or_else(|error| {
        let cause = if error.is::<LengthLimitError>() {
            format!("the answer is larger than the {MAX_ANSWER_BYTES} bytes that Lambda carries")
        } else {
            format!("the connection to the watchdog broke: {error}")
        };
        Reply::Lost { cause }
    })
}

fn unpacked(request: envelope::Request) -> Result<http::Request<Full<Bytes>>, http::Error> {
    let envelope::Request { method, target, headers, body } = request;
    let head = http::Request::builder().method(method.as_str()).uri(target);
    let mut request = head.body(Full::new(body.0))?;
    *request.headers_mut() = HeaderMap::try_from(headers)?;
    // Go's server refuses a request that names no host.
    request.headers_mut().entry(HOST).or_insert(HeaderValue::from_static("localhost"));
    Ok(request)
}

async fn exchange(
    connection: TcpStream,
    request: http::Request<Full<Bytes>>,
) -> Result<Reply, Box<dyn Error + Send + Sync>> {
    connection.set_nodelay(true)?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(connection)).await?;
    // This task ends with the answer, since `sender` is then dropped.
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await?.to_bytes();
    Ok(Reply::Answer {
        status: head.status.as_u16(),
        headers: Headers::from(&head.headers),
        body: Binary(body),
    })
}
