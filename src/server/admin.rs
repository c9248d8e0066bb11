//! The admin listener: `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::accept;
use super::worker::Worker;
use crate::api::Api;
use crate::telemetry::Scrape;
use crate::vital;

const MAX_CONNECTIONS: usize = 256;

/// Answers the admin listener's requests, on the control runtime. It asks for no login.
pub struct Admin {
    pub api: Arc<Api>,
    pub workers: Arc<[Worker]>,
}

impl Admin {
    pub fn start(
        self,
        listener: std::net::TcpListener,
        header_timeout: Duration,
    ) -> io::Result<()> {
        let (admin, listener) = (Arc::new(self), TcpListener::from_std(listener)?);
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        tokio::spawn(vital::run("the admin listener", async move {
            while let Ok(permit) = permits.clone().acquire_owned().await {
                let (stream, _) = accept::next(&listener).await;
                let admin = admin.clone();
                let service = service_fn(move |request| {
                    std::future::ready(Ok::<_, Infallible>(admin.answer(request.uri().path())))
                });
                let connection = http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(header_timeout)
                    .serve_connection(TokioIo::new(stream), service);
                tokio::spawn(async move { (connection.await, permit) });
            }
        }));
        Ok(())
    }

    fn answer(&self, path: &str) -> Response {
        match path {
            // An outage of every backend must not take every federator out of its Service.
            "/readyz" => self.api.readiness().into_response(),
            "/healthz" => "OK\n".into_response(),
            "/metrics" => match self.scrape().into_text() {
                Ok(text) => ([(CONTENT_TYPE, Scrape::CONTENT_TYPE)], text).into_response(),
                Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
            },
            _ => (StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n").into_response(),
        }
    }

    fn scrape(&self) -> Scrape {
        let mut scrape = self.api.scrape();
        let connections = self.workers.iter().enumerate().map(|(index, worker)| {
            (vec![("worker", index.to_string())], worker.connections() as f64)
        });
        scrape.gauge("faas_federated_connections", "Open client connections", connections);
        let tasks = self.workers.iter().map(Worker::tasks).sum::<usize>()
            + Handle::current().metrics().num_alive_tasks();
        scrape.gauge("faas_federated_tasks", "Live tasks", [(Vec::new(), tasks as f64)]);
        scrape
    }
}
