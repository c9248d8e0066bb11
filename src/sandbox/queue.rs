//! Asynchronous calls: a queue in memory.

use std::time::Duration;

use tokio::sync::{Mutex, mpsc};
use url::Url;

use super::SandboxError;
use crate::openfaas::header;
use crate::provider::Call;
use crate::provider::reply::HttpError;

const MAX_WAITING: usize = 256;
/// The most that a real gateway queues.
const MAX_BODY: usize = 256_000;
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(10);

/// The asynchronous calls that wait for a worker. It is bounded, and refuses a call when full.
pub struct Queue {
    sender: mpsc::Sender<QueuedCall>,
    receiver: Mutex<mpsc::Receiver<QueuedCall>>,
    /// The workers post answers to callbacks with this client.
    pub client: reqwest::Client,
}

/// A call that [`Queue::submit`] has accepted, and where to post its answer.
pub struct QueuedCall {
    /// The function as the path named it: `NAME` or `NAME.NAMESPACE`.
    pub addressed: String,
    pub call: Call,
    pub callback: Option<Url>,
}

impl Queue {
    pub fn new(client: reqwest::ClientBuilder) -> Result<Self, SandboxError> {
        let (sender, receiver) = mpsc::channel(MAX_WAITING);
        let client = client.timeout(CALLBACK_TIMEOUT).build().map_err(SandboxError::Client)?;
        Ok(Self { sender, receiver: Mutex::new(receiver), client })
    }

    /// Does not check that the function exists, as a real gateway does not.
    pub fn submit(&self, addressed: &str, call: Call) -> Result<(), HttpError> {
        let callback = callback_url(&call)?;
        let not_queued =
            |cause: &str| HttpError::internal(format!("Error queuing request: {cause}"));
        if call.body.len() > MAX_BODY {
            return Err(not_queued(&format!("request body too large, maximum: {MAX_BODY} bytes")));
        }
        let queued = QueuedCall { addressed: addressed.to_owned(), call, callback };
        self.sender.try_send(queued).map_err(|_| not_queued("the queue is full"))
    }

    pub async fn next(&self) -> Option<QueuedCall> {
        self.receiver.lock().await.recv().await
    }
}

fn callback_url(call: &Call) -> Result<Option<Url>, HttpError> {
    let Some(value) = call.headers.get(&header::CALLBACK_URL).filter(|value| !value.is_empty())
    else {
        return Ok(None);
    };
    match value.to_str().ok().and_then(|text| Url::parse(text).ok()) {
        Some(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
        _ => Err(HttpError::bad_request("X-Callback-Url is not an http or https URL")),
    }
}
