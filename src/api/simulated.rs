//! The API as the simulation's inner federator. The simulation itself comes before this folder.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use futures_util::FutureExt;
use http::Request;

use super::{Api, ApiService, ApiSettings, Mode};
use crate::backend::ControlRequest;
use crate::converge::Writer;
use crate::converge::simulation::{self, Answer, InnerApi};
use crate::inventory::Reloads;
use crate::openfaas::header;

fn start(writer: Arc<Writer>) -> InnerApi {
    let reloads = Reloads::starting_with(writer.inventory.current().config());
    let settings = ApiSettings { mode: Mode::Gateway, near: Vec::new(), plain_listings: false };
    let service = ApiService::new(Api::start(writer, reloads, settings));
    Arc::new(move |ControlRequest { method, path, body, .. }| {
        let request = Request::builder().method(method).uri(path).header(&header::SENDER, "outer");
        let serving = service.serve(request.body(Body::from(body.unwrap_or_default())).unwrap());
        async move {
            let (mut head, body) = serving.await.into_parts();
            let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
            let unreachable = head.headers.remove(&header::UNREACHABLE);
            Answer { status: head.status.as_u16(), unreachable, text }
        }
        .boxed()
    })
}

#[test]
fn every_nested_schedule_keeps_the_promises() {
    simulation::assert_no_violation(Some(start));
}
