//! Sends each request to the data path or to the control API.

use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use axum::response::IntoResponse;
use bytes::Bytes;
use http::header::{CONNECTION, TRANSFER_ENCODING};
use http::{Request, Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use http_body_util::Either;
use hyper::body::Incoming;

use super::activity::{Activity, InFlight};
use super::context::WorkerContext;
use crate::invoke::{Invoker, Peer, ResponseBody};

/// What the requests of one connection share.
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
        let is_ambiguous = self.activity.has_two_lengths.load(Relaxed)
            && request.headers().contains_key(TRANSFER_ENCODING);
        async move {
            let invoker = &self.invoker;
            let response = if is_ambiguous {
                let text = "a request may not have both Content-Length and Transfer-Encoding\n";
                let refusal = (StatusCode::BAD_REQUEST, [(CONNECTION, "close")], text);
                refusal.into_response().map(Either::Right)
            } else if let Some(call) = invoker.recognise(&request) {
                invoker.invoke(call, request, &self.peer).await.map(Either::Left)
            } else if request.uri().path() == "/healthz" {
                "OK\n".into_response().map(Either::Right)
            } else {
                self.context.api.answer(request).await.map(Either::Right)
            };
            in_flight.set_held(true);
            Ok(response.map(|body| AnswerBody { body, in_flight }))
        }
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
