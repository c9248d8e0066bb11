//! One attempt at a queued call or callback, and what came of it.

use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use url::Url;

use super::message::QueuedCall;
use crate::config::QueueConfig;
use crate::policy::retry::AttemptKind;

const CALLBACK_TIMEOUT: Duration = Duration::from_secs(30);

/// Sends a queued call along the path that every call takes. `invoke` implements it.
pub trait FunctionCaller: 'static {
    fn call(&self, call: &QueuedCall, id: &str, body: &Bytes) -> impl Future<Output = Attempt>;
}

pub struct Attempt {
    pub kind: AttemptKind,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Unless the function has answered, this says why not. `None` if it is too large to queue.
    pub body: Option<Bytes>,
}

impl Attempt {
    /// An ending that the federator words itself.
    pub fn own(kind: AttemptKind, status: StatusCode, cause: impl ToString) -> Self {
        Self { kind, status, headers: HeaderMap::new(), body: Some(cause.to_string().into()) }
    }

    /// Why the attempt counts as a failure. `None` if it does not. A function's own answer may
    /// hold anything, so only its status is given.
    pub fn failure(&self) -> Option<String> {
        const MAX_CHARACTERS: usize = 500;
        if self.kind == AttemptKind::Answered {
            let status = self.status.as_u16();
            return (status >= 400).then(|| format!("it was answered with {status}"));
        }
        let text = String::from_utf8_lossy(self.body.as_deref().unwrap_or_default());
        let text: String = on_one_line(&text).chars().take(MAX_CHARACTERS).collect();
        let is_silent_on_doubt =
            self.kind == AttemptKind::MayHaveRun && !text.contains("may have run");
        Some(if is_silent_on_doubt { format!("it may have run. {text}") } else { text })
    }

    /// The wait that a busy function asks for, as seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let is_busy =
            self.kind == AttemptKind::Answered && matches!(self.status.as_u16(), 429 | 503);
        if !is_busy {
            return None;
        }
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?;
        if let Ok(seconds) = text.parse() {
            return Some(Duration::from_secs(seconds));
        }
        let date = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
        date.duration_since(Timestamp::now()).try_into().ok()
    }
}

/// Joins the lines of a text, each as a sentence of its own.
fn on_one_line(text: &str) -> String {
    let lines = text.lines().map(|line| line.trim().trim_end_matches('.'));
    let sentences: Vec<&str> = lines.filter(|line| !line.is_empty()).collect();
    sentences.join(". ").split_whitespace().collect::<Vec<&str>>().join(" ")
}

/// Posts a result to a URL outside the federation. No cause has the URL, which may hold a token.
pub async fn post_callback(
    client: &reqwest::Client,
    settings: &QueueConfig,
    url: &str,
    headers: HeaderMap,
    body: Bytes,
) -> Attempt {
    let Some(url) = Url::parse(url).ok().filter(|url| settings.allows_callback(url)) else {
        let cause = "`callbacks` in the routing file no longer allows its URL";
        return Attempt::own(AttemptKind::Refused, StatusCode::BAD_REQUEST, cause);
    };
    match client.post(url).headers(headers).body(body).timeout(CALLBACK_TIMEOUT).send().await {
        Ok(answer) if answer.status().is_redirection() => {
            let cause = "it was answered with a redirect, which is not followed";
            Attempt::own(AttemptKind::Refused, answer.status(), cause)
        }
        Ok(answer) => Attempt {
            kind: AttemptKind::Answered,
            status: answer.status(),
            headers: answer.headers().clone(),
            body: None,
        },
        Err(error) => {
            let cause =
                if error.is_timeout() { "did not answer in time" } else { "cannot be reached" };
            // A callback may arrive twice, so one that has no answer counts as not sent.
            Attempt::own(
                AttemptKind::DidNotRun,
                StatusCode::BAD_GATEWAY,
                format!("its server {cause}"),
            )
        }
    }
}
