//! Asynchronous calls: a queue in memory, its workers, and their callbacks.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use tokio::sync::{Mutex, mpsc};
use tokio::time::Instant;
use url::Url;

use super::reply::{Refused, plain, set};
use super::watchdog::Call;
use super::{Gateway, SandboxError, invoke};
use crate::backend::direct_client;
use crate::openfaas::header;

pub const WORKERS: usize = 4;
const MAX_WAITING: usize = 256;
/// The most that a real gateway queues.
const MAX_BODY: usize = 256_000;
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(10);

static CALLBACK_URL: HeaderName = HeaderName::from_static("x-callback-url");
static FUNCTION_NAME: HeaderName = HeaderName::from_static("x-function-name");
static FUNCTION_STATUS: HeaderName = HeaderName::from_static("x-function-status");

pub struct Queue {
    sender: mpsc::Sender<Queued>,
    receiver: Mutex<mpsc::Receiver<Queued>>,
    client: reqwest::Client,
}

struct Queued {
    addressed: String,
    call: Call,
    callback: Option<Url>,
}

impl Queue {
    pub fn new() -> Result<Self, SandboxError> {
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        let client =
            direct_client(None).timeout(CALLBACK_TIMEOUT).build().map_err(SandboxError::Client)?;
        Ok(Self { sender, receiver: Mutex::new(receiver), client })
    }
}

/// Does not check that the function exists, as a real gateway does not.
pub fn submit(gateway: &Gateway, addressed: &str, call: Call) -> Result<(), Refused> {
    let callback = call.headers.get(&CALLBACK_URL).filter(|url| !url.is_empty()).map(|url| {
        let url = url.to_str().ok().and_then(|url| Url::parse(url).ok());
        url.filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Refused::bad_request("X-Callback-Url is not an http or https URL"))
    });
    let callback = callback.transpose()?;
    let not_queued = |cause: &str| Refused::failed(format!("Error queuing request: {cause}"));
    if call.body.len() > MAX_BODY {
        return Err(not_queued(&format!("request body too large, maximum: {MAX_BODY} bytes")));
    }
    let queued = Queued { addressed: addressed.to_owned(), call, callback };
    gateway.queue.sender.try_send(queued).map_err(|_| not_queued("the queue is full"))
}

pub async fn work(gateway: Arc<Gateway>) {
    loop {
        let next = gateway.queue.receiver.lock().await.recv().await;
        let Some(Queued { addressed, call, callback }) = next else { return };
        let started = Instant::now();
        let answer = invoke::run(&gateway, &addressed, &call).await;
        let Some(url) = callback else { continue };

        let answer = answer.unwrap_or_else(|Refused(status, text)| plain(status, text));
        let (mut head, body) = answer.into_parts();
        let headers = &mut head.headers;
        set(headers, &FUNCTION_NAME, &addressed);
        set(headers, &FUNCTION_STATUS, head.status.as_u16());
        set(headers, &header::DURATION, format!("{:.6}", started.elapsed().as_secs_f64()));
        if let Some(id) = call.headers.get(&header::CALL_ID) {
            headers.insert(&header::CALL_ID, id.clone());
        }
        let sent = gateway.queue.client.post(url).headers(head.headers).body(body).send().await;
        if let Err(error) = sent {
            tracing::warn!(function = addressed, error = %error.without_url(), "a callback failed");
        }
    }
}
