//! Accepts connections until the sandbox stops.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::api;
use super::gateway::Gateway;

const MAX_CONNECTIONS: usize = 512;
/// How long a request's head may take, as in the OpenFaaS chart. It also ends an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(65);
/// The pause after a failed accept, which gives file descriptors time to free up.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub async fn serve(socket: TcpListener, gateway: Arc<Gateway>, stopped: CancellationToken) {
    let router = api::router(gateway.clone());
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, peer)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let router = router.clone();
        let service = service_fn(move |mut request| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.clone().oneshot(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(stream), service);
        gateway.spawn(&stopped, async move {
            // A broken connection concerns only its client.
            let _ = connection.await;
            drop(slot);
        });
    }
}
