//! Accepts connections, and hands their requests to a router.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// How long a request's head may take, as in the OpenFaaS chart. It also ends an idle connection.
const HEAD_TIMEOUT: Duration = Duration::from_secs(65);
/// The pause after a failed accept, which gives file descriptors time to free up.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Serves until `draining` is cancelled, and then returns once the requests in flight have been
/// answered. Dropping this future cuts every connection.
pub async fn serve(
    socket: TcpListener,
    router: Router,
    max_connections: usize,
    draining: CancellationToken,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = socket.accept(), if connections.len() < max_connections => match accepted {
                Ok((stream, peer)) => {
                    connections.spawn(converse(stream, peer, router.clone(), draining.clone()));
                }
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
            Some(_) = connections.join_next() => {}
            () = draining.cancelled() => break,
        }
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
}

/// Answers the requests of one connection. Its errors concern only its client.
async fn converse(
    stream: TcpStream,
    peer: SocketAddr,
    router: Router,
    draining: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(move |mut request| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.clone().oneshot(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(stream), service)
    );
    if draining.run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
