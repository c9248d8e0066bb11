//! Runs queued calls, and posts their answers to their callbacks.

use std::sync::Arc;

use tokio::time::Instant;

use super::gateway::Gateway;
use super::invoke;
use super::queue::QueuedCall;
use crate::openfaas::header;
use crate::provider::reply::{HttpError, plain, set_header};

pub const COUNT: usize = 4;

pub async fn run(gateway: Arc<Gateway>) {
    while let Some(QueuedCall { addressed, call, callback }) = gateway.queue.next().await {
        let started = Instant::now();
        let answer = invoke::run(&gateway, &addressed, &call).await;
        let Some(url) = callback else { continue };

        let answer = answer.unwrap_or_else(|HttpError(status, text)| plain(status, text));
        let (mut head, body) = answer.into_parts();
        let headers = &mut head.headers;
        set_header(headers, &header::FUNCTION_NAME, &addressed);
        set_header(headers, &header::FUNCTION_STATUS, head.status.as_u16());
        set_header(headers, &header::DURATION, format!("{:.6}", started.elapsed().as_secs_f64()));
        if let Some(id) = call.headers.get(&header::CALL_ID) {
            headers.insert(&header::CALL_ID, id.clone());
        }
        let sent = gateway.queue.client.post(url).headers(head.headers).body(body).send().await;
        if let Err(error) = sent {
            tracing::warn!(function = addressed, error = %error.without_url(), "a callback failed");
        }
    }
}
