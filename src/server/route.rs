//! Sends each request to the data path or to the control API.

use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use axum::response::IntoResponse;
use bytes::Bytes;
use http::header::{CONNECTION, HOST, TRANSFER_ENCODING};
use http::{Request, Response, StatusCode, Version};
use http_body::{Body, Frame, SizeHint};
use http_body_util::Either;
use hyper::body::Incoming;

use super::activity::{Activity, InFlight};
use super::context::WorkerContext;
use crate::invoke::{Invoker, Peer, ResponseBody};
use crate::openfaas::header;

/// The parser takes more than this, to leave room for the headers that outer federators add.
const MAX_CALLERS_HEADERS: usize = 100;

/// What the requests of one connection share. It is made once the connection's protocol is known.
pub struct ClientConnection {
    pub context: Arc<WorkerContext>,
    pub invoker: Rc<Invoker>,
    pub peer: Peer,
    pub activity: Arc<Activity>,
}

/// An answer's body, which keeps its request in flight.
pub struct AnswerBody {
    body: Either<ResponseBody, axum::body::Body>,
    in_flight: InFlight,
}

impl ClientConnection {
    pub fn answer(
        self: Rc<Self>,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<AnswerBody>, Infallible>> {
        let mut in_flight = self.activity.begin();
        let fault = self.fault(&request);
        let (mut head, body) = request.into_parts();
        self.activity.may_be_uploading.store(!body.is_end_stream(), Relaxed);
        async move {
            if fault.is_none()
                && let Some(call) = self.invoker.recognise(&head)
            {
                let answer = self.invoker.invoke(call, &mut head, body, &self.peer).await;
                if answer.status() == StatusCode::SWITCHING_PROTOCOLS {
                    // From here on, whatever the client sends is the tunnel's.
                    self.activity.may_be_uploading.store(false, Relaxed);
                }
                self.settle_upload(answer.status()).await;
                in_flight.set_held(true);
                return Ok(answer.map(|body| AnswerBody { body: Either::Left(body), in_flight }));
            }
            let response = match fault {
                Some((status, text)) => (status, [(CONNECTION, "close")], text).into_response(),
                None if head.uri.path() == "/healthz" => "OK\n".into_response(),
                None => {
                    let client = self.invoker.vet_client(&self.peer, &mut head.headers);
                    let request = Request::from_parts(head, body);
                    // Boxed, so that calls do not carry room for the API's future.
                    Box::pin(self.context.api.answer(request, client)).await
                }
            };
            self.settle_upload(response.status()).await;
            in_flight.set_held(true);
            Ok(response.map(|body| AnswerBody { body: Either::Right(body), in_flight }))
        }
    }

    /// A refusal may have dropped its request's body unread. Given a turn before it writes the answer,
    /// hyper skips a body that has arrived, or else adds `Connection: close`. Without that header, a
    /// balancer could send another request down the connection as it closes.
    async fn settle_upload(&self, status: StatusCode) {
        if !status.is_success() && self.activity.may_be_uploading.load(Relaxed) {
            tokio::task::yield_now().await;
        }
    }

    /// Why a request must be refused: it is too large, or a proxy in front could have read it in another way.
    fn fault(&self, request: &Request<Incoming>) -> Option<(StatusCode, &'static str)> {
        let headers = request.headers();
        if headers.len() > MAX_CALLERS_HEADERS
            && request.version() != Version::HTTP_2
            && !headers.contains_key(&header::HOPS)
        {
            return Some((
                StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
                "a request may have 100 headers\n",
            ));
        }
        let mut hosts = headers.get_all(HOST).into_iter();
        let lacks_host = hosts.next().is_none() && request.version() == Version::HTTP_11;
        let has_second_host = hosts.next().is_some();
        if lacks_host || has_second_host {
            return Some((StatusCode::BAD_REQUEST, "a request must have one Host header\n"));
        }
        let has_two_lengths =
            self.activity.has_two_lengths.load(Relaxed) && headers.contains_key(TRANSFER_ENCODING);
        has_two_lengths.then_some((
            StatusCode::BAD_REQUEST,
            "a request may not have both Content-Length and Transfer-Encoding\n",
        ))
    }
}

impl Body for AnswerBody {
    type Data = Bytes;
    type Error = axum::BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(context);
        self.in_flight.set_held(frame.is_ready());
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
